// Package search ranks entity sets and operations for a question in plain
// words. It splits identifiers, folds plurals and knows SAP's common synonyms.
package search

import (
	"maps"
	"math"
	"slices"
	"sync"
)

// A Document is something that can be found.
type Document struct {
	Name, Label, Description, Category string
	// Keywords yields further text, such as property names and their labels.
	// All of it is indexed, so leave out what must not be found. It may be nil.
	Keywords func(yield func(field, text string) bool)
}

// What a word counts for, by where it stands.
const (
	inTitle       = 1.0
	inCategory    = 0.5
	inDescription = 0.4
	inKeywords    = 0.25
)

// manyKeywords is where more keywords stop making a document more important.
const manyKeywords = 40

// An Index finds documents. It is safe for concurrent use.
type Index struct {
	terms map[string]*term
	// stems are the keys of terms, sorted.
	stems  []string
	docs   []entry
	sheets sync.Pool
}

// A term is a stem, with the documents that have it in ascending order.
type term struct {
	postings []posting
	// rarity is the inverse document frequency.
	rarity float64
}

type posting struct {
	doc    int32
	weight float32
}

// An entry is what ranking knows of a document as a whole.
type entry struct {
	name string
	// titles are the distinct terms of the name and of the label.
	titles [2][]*term
	// stature grows with the keywords: a business object has many, a code list few.
	stature float64
}

// New indexes docs. Results are positions in docs.
func New(docs []Document) *Index {
	b := builder{Index: &Index{terms: map[string]*term{}, docs: make([]entry, len(docs))}, byWord: map[string]*term{}}
	for i, doc := range docs {
		b.doc = int32(i)
		titles, keywords := [2][]*term{b.addTitle(doc.Name), b.addTitle(doc.Label)}, 0
		b.addText(doc.Category, inCategory)
		b.addText(doc.Description, inDescription)
		if doc.Keywords != nil {
			for _, text := range doc.Keywords {
				b.addText(text, inKeywords)
				keywords++
			}
		}
		b.docs[i] = entry{doc.Name, titles, 1 + math.Log1p(float64(min(keywords, manyKeywords)))/10}
	}
	b.stems = slices.Sorted(maps.Keys(b.terms))
	for _, t := range b.terms {
		t.rarity = math.Log(1 + float64(len(docs))/float64(len(t.postings)))
	}
	return b.Index
}

type builder struct {
	*Index
	doc int32
	// byWord saves stemming the same spelling again.
	byWord map[string]*term
}

func (b *builder) addTitle(text string) (title []*term) {
	for word := range words(text) {
		if t := b.add(word, inTitle); !isFiller[stem(word)] && !slices.Contains(title, t) {
			title = append(title, t)
		}
	}
	return title
}

func (b *builder) addText(text string, weight float32) {
	for word := range words(text) {
		b.add(word, weight)
	}
}

// add keeps a term's first weight in a document, so add the weightiest first.
func (b *builder) add(word string, weight float32) *term {
	t := b.byWord[word]
	if t == nil {
		root := stem(word)
		if t = b.terms[root]; t == nil {
			t = new(term)
			b.terms[root] = t
		}
		b.byWord[word] = t
	}
	if n := len(t.postings); n == 0 || t.postings[n-1].doc != b.doc {
		t.postings = append(t.postings, posting{b.doc, weight})
	}
	return t
}
