package search

import (
	"cmp"
	"slices"
	"strings"
)

const (
	// maxWords and maxQuery bound the work that a query causes.
	maxWords = 32
	maxQuery = 2048
	// asSynonym is what a synonym counts for beside the word that was asked.
	asSynonym = 0.85
)

// A concept is a word or phrase of the query, in each way it may be written.
type concept []reading

// A reading matches the documents that have all its terms.
type reading struct {
	terms  []*term
	weight float64
}

// Search returns the documents that match any word of query and are visible,
// best first. A nil visible allows all.
//
// A document scores for each concept of the query that it has, the more the
// rarer it is and the nearer to the title. It gains again by the share of its
// title that was asked for, which puts SalesOrder before SalesOrderItemText.
func (x *Index) Search(query string, visible func(doc int) bool) []int {
	query = strings.TrimSpace(query[:min(len(query), maxQuery)])
	scores, best := make([]float64, len(x.docs)), make([]float64, len(x.docs))
	asked := map[*term]float64{}
	for _, c := range x.concepts(query) {
		clear(best)
		for _, r := range c {
			r.score(best)
			for _, t := range r.terms {
				asked[t] = max(asked[t], r.weight)
			}
		}
		for doc, score := range best {
			scores[doc] += score
		}
	}

	var found []int
	for doc, score := range scores {
		exact := query != "" && strings.EqualFold(x.docs[doc].name, query)
		if score == 0 && !exact || visible != nil && !visible(doc) {
			continue
		}
		found = append(found, doc)
		titles := x.docs[doc].titles
		scores[doc] *= 1 + max(share(titles[0], asked), share(titles[1], asked))
		if exact {
			scores[doc] = 1e9
		}
	}
	slices.SortFunc(found, func(a, b int) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), a-b) })
	return found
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
		r.terms = append(r.terms, t)
	}
	return append(c, r)
}

// score raises best for each document that has the reading.
func (r reading) score(best []float64) {
	var rarity float64
	for _, t := range r.terms {
		rarity = max(rarity, t.rarity)
	}
	for _, p := range r.terms[0].postings {
		weight := p.weight
		for _, t := range r.terms[1:] {
			weight = min(weight, t.weightIn(p.doc))
		}
		best[p.doc] = max(best[p.doc], r.weight*rarity*float64(weight))
	}
}

func (t *term) weightIn(doc int32) float32 {
	i, found := slices.BinarySearchFunc(t.postings, doc, func(p posting, doc int32) int { return int(p.doc - doc) })
	if !found {
		return 0
	}
	return t.postings[i].weight
}

// share returns how much of a title was asked for, from 0 to 1.
func share(title []*term, asked map[*term]float64) (sum float64) {
	for _, t := range title {
		sum += asked[t]
	}
	return sum / float64(max(len(title), 1))
}
