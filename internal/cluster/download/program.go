package download

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Program returns the path of a program that comes in a .tar.gz. It is unpacked into dir
// each time, so that what runs is what was checked. A local copy may also be the program itself.
func (c Cache) Program(ctx context.Context, file File, name, dir string) (string, error) {
	found, pinned, err := c.fetch(ctx, file)
	switch {
	case err != nil:
		return "", err
	case !pinned && (strings.HasSuffix(found, ".gz") || strings.HasSuffix(found, ".tgz") || strings.HasSuffix(found, ".zip")):
		return "", fmt.Errorf("%s is not the pinned archive of %s: unpack it, and name the program in %s", found, file.Title, file.Variable)
	case !pinned:
		return found, nil
	}
	program := filepath.Join(dir, name)
	if err := unpack(found, name, program); err != nil {
		return "", fmt.Errorf("unpack %s from %s: %w", name, found, err)
	}
	return program, nil
}

func unpack(archive, name, to string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	for entries := tar.NewReader(unzipped); ; {
		entry, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF):
			return errors.New("the archive has no such file")
		case err != nil:
			return err
		case entry.Typeflag == tar.TypeReg && path.Base(entry.Name) == name:
			program, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o700)
			if err != nil {
				return err
			}
			_, err = io.Copy(program, entries)
			return errors.Join(err, program.Close())
		}
	}
}
