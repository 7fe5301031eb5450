package recordfile

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/record/scan"
)

// The limits on an archive, with all that it holds. Those on unpacked size are a record's.
const (
	maxMembers = 100_000
	maxNesting = 3
	// maxHeldZip bounds a zip that is not a file of its own, and so must be held in memory.
	maxHeldZip = 256 << 20
)

// Visitor takes a file's content, which is valid until it returns, or the reason why there is none.
type Visitor func(name string, content io.Reader, err error)

// Unpack visits the files in a zip or tar archive, which go by paths below its name.
// Any other input it visits as it is. It reports whether the input was an archive.
func Unpack(name string, input io.Reader, visit Visitor) bool {
	return (&unpacker{visit: visit}).unpack(name, input, 0)
}

// Container returns the archive that a path leads into, or else the path itself.
func Container(name string) string {
	for above := name; above != filepath.Dir(above); above = filepath.Dir(above) {
		if info, err := os.Stat(above); err == nil && !info.IsDir() {
			return above
		} else if err == nil {
			break
		}
	}
	return name
}

type unpacker struct {
	visit   Visitor
	members int
	// meter sets what comes out of the outermost archive against its size.
	meter scan.Meter
}

func (u *unpacker) unpack(name string, input io.Reader, depth int) bool {
	const tarMagic = 257
	var taken bytes.Buffer
	head := make([]byte, tarMagic+5)
	if plain, err := scan.Decompress(io.TeeReader(io.LimitReader(input, 1<<20), &taken)); err == nil {
		_, _ = io.ReadFull(plain, head) // whoever reads the input meets any error again
		plain.Close()
	}
	isZip := bytes.HasPrefix(taken.Bytes(), []byte("PK\x03\x04")) || bytes.HasPrefix(taken.Bytes(), []byte("PK\x05\x06"))
	whole := io.MultiReader(&taken, input)
	if !isZip && (string(head[tarMagic:]) != "ustar" || head[0] == '{') {
		u.visit(name, whole, nil)
		return false
	}
	if depth == 0 {
		whole = u.meter.Packed(whole)
	}
	a := &archive{unpacker: u, name: name, depth: depth}
	var err error
	switch {
	case depth == maxNesting:
		err = fmt.Errorf("archives nest deeper than the limit of %d", maxNesting)
	case isZip:
		err = a.readZip(input, whole)
	default:
		err = a.readTar(whole)
	}
	if err != nil {
		u.visit(name, nil, fmt.Errorf("the archive cannot be read to its end: %w", err))
	}
	for _, link := range a.links {
		if !slices.ContainsFunc(a.names, func(name string) bool { return link.to == "." || strings.HasPrefix(name+"/", link.to+"/") }) {
			u.visit(link.from, nil, errors.New("the link leads out of the archive: pack what it points to, as tar -h does"))
		}
	}
	return true
}

type archive struct {
	*unpacker
	name  string
	depth int
	names []string
	links []struct{ from, to string }
}

const maxLinks = 1000

// member takes one entry. Nothing is written to disk, so its name is only a label.
func (a *archive) member(name string, mode fs.FileMode, link string, content io.Reader, err error) error {
	if a.members++; a.members > maxMembers || len(a.links) > maxLinks {
		return fmt.Errorf("it has more than the limit of %d entries or %d links", maxMembers, maxLinks)
	}
	name = path.Clean("/" + strings.ReplaceAll(name, `\`, "/"))[1:]
	a.names = append(a.names, name)
	switch label := filepath.Join(a.name, name); {
	case strings.HasPrefix(path.Base(name), "."), mode.IsDir():
	case err != nil:
		a.visit(label, nil, err)
	case mode&fs.ModeSymlink != 0:
		if !path.IsAbs(link) {
			link = path.Join(path.Dir(name), link)
		}
		a.links = append(a.links, struct{ from, to string }{label, link})
	case mode.IsRegular():
		a.unpack(label, a.meter.Unpacked(content), a.depth+1)
	}
	return a.meter.Err()
}

func (a *archive) readZip(input, whole io.Reader) error {
	var (
		data io.ReaderAt
		size int64
	)
	if file, isFile := input.(*os.File); isFile {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			data, size = file, info.Size()
			a.meter.Credit(size)
		}
	}
	if data == nil {
		held, err := io.ReadAll(io.LimitReader(whole, maxHeldZip+1))
		if err != nil {
			return err
		} else if len(held) > maxHeldZip {
			return fmt.Errorf("a zip in a pipe or in another archive is larger than the limit of %d MiB: save it as a file", maxHeldZip>>20)
		}
		data, size = bytes.NewReader(held), int64(len(held))
	}
	zipped, err := zip.NewReader(data, size)
	if err != nil {
		return err
	}
	for _, file := range zipped.File {
		var link []byte
		content, err := file.Open()
		if encrypted := file.Flags&1 != 0; encrypted {
			err = errors.New("it is encrypted: unpack the archive, and name the folder")
		} else if err == nil && file.Mode()&fs.ModeSymlink != 0 {
			link, err = io.ReadAll(io.LimitReader(content, 4096))
		}
		if err := a.member(file.Name, file.Mode(), string(link), content, err); err != nil {
			return err
		}
	}
	return nil
}

func (a *archive) readTar(input io.Reader) error {
	plain, err := scan.Decompress(input)
	if err != nil {
		return err
	}
	defer plain.Close()
	// A whole archive ends with a marker, so to meet the end of the input is to find it cut.
	for entries := tar.NewReader(io.MultiReader(plain, cutOff{})); ; {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, plain) // for its checksum
			return err
		}
		if err == nil && entry.Typeflag != tar.TypeLink { // a hard link's content has come before
			err = a.member(entry.Name, entry.FileInfo().Mode(), entry.Linkname, entries, nil)
		}
		if err != nil {
			return err
		}
	}
}

type cutOff struct{}

func (cutOff) Read([]byte) (int, error) { return 0, io.ErrUnexpectedEOF }
