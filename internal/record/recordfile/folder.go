package recordfile

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/record/scan"
)

var (
	recordName  = regexp.MustCompile(`(?i)\.jsonl?(\.(gz|zst|zstd|xz|bz2))?$`)
	archiveName = regexp.MustCompile(`(?i)\.(zip|tgz|tar(\.(gz|zst|zstd|xz|bz2))?)$`)
	asideName   = regexp.MustCompile(`^(.*\.jsonl)(\.cluster-\d+)?\.old-\d+(\.(gz|zst|zstd))?$`)
)

// Promising reports whether a file is named like a record or an archive, and so must not be passed over in silence.
func Promising(path string) bool {
	return recordName.MatchString(path) || archiveName.MatchString(path)
}

// Matters reports whether to tell why a file that nobody named did not open as a record.
func Matters(path string, err error) bool {
	return errors.Is(err, scan.ErrPacked) || Promising(path) && !errors.Is(err, record.ErrOtherJSON)
}

// Replaces reports whether a lab set the record at old aside to write the one at path.
func Replaces(path, old string) bool {
	match := asideName.FindStringSubmatch(old)
	return match != nil && recordName.ReplaceAllString(path, ".jsonl") == match[1]
}

// Walk visits each regular file below a folder once, through symbolic links and without
// hidden names. It also visits, with the error, whatever may hold a record and cannot be read.
func Walk(folder string, visit func(path string, err error)) {
	seen := map[string]bool{}
	// A link to a folder above is a loop, and does not bring in all that lies beside this one.
	for above := realPath(folder); above != filepath.Dir(above); seen[above] = true {
		above = filepath.Dir(above)
	}
	var walk func(folder string)
	walk = func(folder string) {
		seen[realPath(folder)] = true
		entries, err := os.ReadDir(folder)
		if err != nil {
			visit(folder, err)
		}
		for _, entry := range entries {
			path := filepath.Join(folder, entry.Name())
			switch info, err := os.Stat(path); {
			case strings.HasPrefix(entry.Name(), "."):
			case errors.Is(err, os.ErrNotExist) && entry.Type() == os.ModeSymlink:
				visit(path, errors.New("the link leads nowhere: mend it or remove it"))
			case err != nil || info.Mode().IsRegular():
				visit(path, err)
			case info.IsDir() && !seen[realPath(path)]:
				walk(path)
			case !info.IsDir() && Promising(path):
				visit(path, errors.New("this is not a regular file: to read it, name it by itself"))
			}
		}
	}
	walk(folder)
}

func realPath(path string) string {
	path, _ = filepath.Abs(path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
