package store

import (
	"bytes"
	"context"
	"io/fs"
	"sync"
)

// NewMemory returns an empty store that shares nothing and keeps nothing on
// disk, for tests.
func NewMemory() *Local { return &Local{files: new(memoryFiles), quotas: new(quotas)} }

type memoryFiles struct{ contents sync.Map }

func (m *memoryFiles) Store(_ context.Context, name string, content []byte) error {
	m.contents.Store(name, content)
	return nil
}

func (m *memoryFiles) Load(_ context.Context, name string) ([]byte, error) {
	content, ok := m.contents.Load(name)
	if !ok {
		return nil, fs.ErrNotExist
	}
	return bytes.Clone(content.([]byte)), nil
}

func (m *memoryFiles) Delete(_ context.Context, name string) error {
	m.contents.Delete(name)
	return nil
}

func (m *memoryFiles) List(context.Context, string, bool) (names []string, _ error) {
	for name := range m.contents.Range {
		names = append(names, name.(string))
	}
	return names, nil
}
