// Package envfile reads the files of KEY=VALUE lines that --envfile names.
package envfile

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/textfile"
)

// Load sets those of a file's variables that are not set yet.
func Load(path string) error {
	variables, err := unset(path)
	for name, value := range variables {
		err = errors.Join(err, os.Setenv(name, value))
	}
	return err
}

// CheckLoaded fails if a file that the command line names has a variable that is
// not set. `caddy run` has its own reader, which silently loses the line after a
// byte order mark and those after a quoted value with a comment. One of them may
// be what makes the gateway read-only.
func CheckLoaded(args []string) error {
	for i, arg := range args {
		paths, named := strings.CutPrefix(arg, "--envfile=")
		if !named && (i == 0 || args[i-1] != "--envfile") {
			continue
		}
		for path := range strings.SplitSeq(paths, ",") {
			// A file that only Caddy can read gives nothing to compare.
			if lost, _ := unset(path); len(lost) > 0 {
				return fmt.Errorf("%s sets %s, which Caddy has not read; save the file as UTF-8 without a byte order mark, and put comments on lines of their own",
					path, strings.Join(slices.Sorted(maps.Keys(lost)), ", "))
			}
		}
	}
	return nil
}

func unset(path string) (map[string]string, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	variables, err := godotenv.UnmarshalBytes(text)
	if err != nil { // its message would quote the file, secrets included
		return nil, fmt.Errorf("%s is not a file of KEY=VALUE lines", path)
	}
	maps.DeleteFunc(variables, func(name, _ string) bool {
		_, set := os.LookupEnv(name)
		return set
	})
	return variables, nil
}
