// Package specs holds the API descriptions, catalogs and views that are built
// into the binary.
package specs

import "embed"

// Files are the files of this folder, by their names in it.
//
//go:embed *.yaml views
var Files embed.FS
