package search

import (
	"math"
	"slices"
	"sort"
	"strings"
)

const (
	// maxWords and maxQuery bound the work that a query causes.
	maxWords = 32
	maxQuery = 2048
	// asSynonym is what a synonym counts for beside the word that was asked.
	asSynonym = 0.85
	// asPrefix is the same for a longer word, such as "manager" for "manages".
	// The stem that was asked needs shortestPrefix bytes.
	asPrefix       = 0.6
	shortestPrefix = 5
)

// A concept is a word or phrase of the query, in each way it may be written.
type concept []reading

// A reading matches the documents that have all its terms.
type reading struct {
	terms          []*term
	weight, rarity float64
}

// Search counts the documents that match any word of query and are visible, and
// returns the best of them, best first, up to a limit of at least 1. A nil visible
// allows all.
//
// A document scores for each concept of the query that it has, the more the
// rarer it is and the nearer to the title. It gains again by the share of its
// title that was asked for, which puts SalesOrder before SalesOrderItemText.
func (x *Index) Search(query string, limit int, visible func(doc int) bool) (best []int, total int) {
	query = strings.TrimSpace(query[:min(len(query), maxQuery)])
	sheet := x.score(query)
	defer x.sheets.Put(sheet)
	tallies := sheet.tallies
	for doc := range tallies {
		t, exact := &tallies[doc], x.docs[doc].isCalled(query)
		if t.score == 0 && !exact || visible != nil && !visible(doc) {
			continue
		}
		if t.score *= t.boost() * x.docs[doc].stature; exact {
			t.score = math.Inf(1)
		}
		if total++; len(best) == limit && tallies[best[limit-1]].score >= t.score {
			continue
		}
		rank := sort.Search(len(best), func(i int) bool { return tallies[best[i]].score < t.score })
		best = slices.Insert(best[:min(len(best), limit-1)], rank, doc)
	}
	return best, total
}

// isCalled compares the lengths first, which spares fetching most names from memory.
func (e *entry) isCalled(name string) bool {
	return name != "" && len(e.name) == len(name) && strings.EqualFold(e.name, name)
}

// A sheet is one search's notes on each document.
type sheet struct {
	tallies []tally
	// matches are those of the concept at hand, and matched says which are set.
	matches []match
	matched []int32
}

func (x *Index) score(query string) *sheet {
	s, _ := x.sheets.Get().(*sheet)
	if s == nil {
		s = &sheet{tallies: make([]tally, len(x.docs)), matches: make([]match, len(x.docs))}
	}
	clear(s.tallies)
	for _, c := range x.concepts(query) {
		for i := range c {
			c[i].match(s)
		}
		for _, doc := range s.matched {
			s.tallies[doc].add(s.matches[doc], &x.docs[doc])
			s.matches[doc] = match{}
		}
		s.matched = s.matched[:0]
	}
	return s
}

// A match is the reading of a concept that suits a document best.
type match struct {
	*reading
	score float64
}

// A tally adds up a document's matches.
type tally struct {
	score float64
	// asked is the share of its name, and of its label, that was asked for.
	asked [2]float64
}

func (t *tally) add(m match, e *entry) {
	t.score += m.score
	for i, title := range e.titles {
		for _, term := range m.terms {
			if slices.Contains(title, term) {
				t.asked[i] = min(1, t.asked[i]+m.weight/float64(len(title)))
			}
		}
	}
}

// boost favours a document that is called what was asked for, and little else.
// Several may have one label, so the name also counts by itself.
func (t *tally) boost() float64 {
	best := max(t.asked[0], t.asked[1])
	return 1 + 2*best*best + t.asked[0]/2
}

func (x *Index) concepts(query string) (concepts []concept) {
	rest := stems(query)
	for len(rest) > 0 && len(concepts) < maxWords {
		n := min(len(rest), longestPhrase)
		for n > 1 && synonyms[strings.Join(rest[:n], " ")] == nil {
			n--
		}
		phrase := rest[:n]
		if rest = rest[n:]; n == 1 && isFiller[phrase[0]] {
			continue
		}
		c := x.appendReading(nil, phrase, 1)
		for _, synonym := range synonyms[strings.Join(phrase, " ")] {
			c = x.appendReading(c, synonym, asSynonym)
		}
		if n == 1 && len(phrase[0]) >= shortestPrefix {
			at, _ := slices.BinarySearch(x.stems, phrase[0])
			for ; at < len(x.stems) && strings.HasPrefix(x.stems[at], phrase[0]); at++ {
				c = x.appendReading(c, x.stems[at:at+1], asPrefix)
			}
		}
		concepts = append(concepts, c)
	}
	return concepts
}

func (x *Index) appendReading(c concept, phrase []string, weight float64) concept {
	r := reading{weight: weight}
	for _, root := range phrase {
		t := x.terms[root]
		if t == nil {
			return c
		}
		r.terms, r.rarity = append(r.terms, t), max(r.rarity, t.rarity)
	}
	if len(c) > 0 {
		r.rarity = min(r.rarity, c[0].rarity) // a rare synonym must not beat the word itself
	}
	return append(c, r)
}

// match notes r for each document that it suits better.
func (r *reading) match(s *sheet) {
	for _, p := range r.terms[0].postings {
		weight := p.weight
		for _, t := range r.terms[1:] {
			weight = min(weight, t.weightIn(p.doc))
		}
		if score := r.weight * r.rarity * float64(weight); score > s.matches[p.doc].score {
			if s.matches[p.doc].reading == nil {
				s.matched = append(s.matched, p.doc)
			}
			s.matches[p.doc] = match{r, score}
		}
	}
}

func (t *term) weightIn(doc int32) float32 {
	i, found := slices.BinarySearchFunc(t.postings, doc, func(p posting, doc int32) int { return int(p.doc - doc) })
	if !found {
		return 0
	}
	return t.postings[i].weight
}
