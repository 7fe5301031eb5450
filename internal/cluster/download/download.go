// Package download fetches pinned files into a cache, and checks them at each use.
package download

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/wait"
)

const (
	// sizeLimit is several times the largest file that the lab pins.
	sizeLimit    = 512 << 20
	connectLimit = 10 * time.Second
	// usualSilence is how long a server may send nothing.
	usualSilence = 30 * time.Second
)

// File is one release of something.
type File struct {
	// Title names it in messages, such as "Helm 3.22.1".
	Title string
	// URL and SHA256 are empty where nothing is pinned for this platform.
	URL, SHA256 string
	// Variable is the environment variable that names a local copy.
	Variable string
}

// Cache is a folder of downloads.
type Cache struct {
	dir      string
	progress func(string)
	silence  time.Duration
}

// Open returns the cache in the user's cache folder.
func Open(progress func(string)) (Cache, error) {
	dir, err := os.UserCacheDir()
	if err == nil {
		dir = filepath.Join(dir, "kubectl-lab", "downloads")
		err = os.MkdirAll(dir, 0o755)
	}
	if err != nil {
		return Cache{}, fmt.Errorf("make a folder for downloads: %w", err)
	}
	return Cache{dir: dir, progress: progress, silence: usualSilence}, nil
}

// Scratch makes a folder for the caller to remove. Programs can run from it, which /tmp may forbid.
func (c Cache) Scratch() (string, error) { return os.MkdirTemp(c.dir, "scratch-") }

// Fetch returns the path of a file: the local copy if one is named, and otherwise the pinned bytes.
func (c Cache) Fetch(ctx context.Context, file File) (string, error) {
	found, _, err := c.fetch(ctx, file)
	return found, err
}

func (c Cache) fetch(ctx context.Context, file File) (found string, pinned bool, err error) {
	if local := os.Getenv(file.Variable); local != "" {
		return c.localCopy(file, local)
	}
	if file.SHA256 == "" {
		return "", false, fmt.Errorf("the lab pins no %s for this platform: name a copy of yours in %s", file.Title, file.Variable)
	}
	found = filepath.Join(c.dir, path.Base(file.URL))
	if sum, err := sumOf(found); err == nil && sum == file.SHA256 {
		return found, true, nil
	} else if err == nil {
		c.progress(fmt.Sprintf("The cached %s does not have its pinned checksum, and is not used", file.Title))
	}
	c.progress("Downloading " + file.Title + " (once)")
	defer wait.Begin(ctx, wait.NoLimit, file.Title+" is still downloading").End()
	if err := c.download(ctx, file, found); err != nil {
		return "", false, fmt.Errorf("download %s: %w; to use a local copy, name it in %s", file.Title, err, file.Variable)
	}
	return found, true, nil
}

func (c Cache) localCopy(file File, local string) (found string, pinned bool, err error) {
	sum, err := sumOf(local)
	if err != nil {
		return "", false, fmt.Errorf("%s names no file that can be read: %w", file.Variable, err)
	}
	if sum != file.SHA256 {
		c.progress(fmt.Sprintf("Using %s unchecked, in place of %s, since %s names it", local, file.Title, file.Variable))
	}
	// A bare name would be looked for on PATH, or in a chart repository.
	found, err = filepath.Abs(local)
	return found, sum == file.SHA256, err
}

func sumOf(name string) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// download gives the file its name only once it is whole and checked.
func (c Cache) download(ctx context.Context, file File, to string) error {
	partial, err := os.CreateTemp(c.dir, "partial-")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	hash := sha256.New()
	if err := errors.Join(c.get(ctx, file.URL, io.MultiWriter(partial, hash)), partial.Close()); err != nil {
		return err
	}
	if sum := hex.EncodeToString(hash.Sum(nil)); sum != file.SHA256 {
		return fmt.Errorf("%s has the sha256 %s, and the lab pins %s", file.URL, sum, file.SHA256)
	}
	return os.Rename(partial.Name(), to)
}

func (c Cache) get(ctx context.Context, url string, to io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(c.silence, func() { cancel(fmt.Errorf("the server sent nothing for %s", c.silence)) })
	defer stalled.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	// With compression on, a server that labels an archive as gzip-encoded would have it unpacked on the way.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: connectLimit}).DialContext, DisableCompression: true}
	defer transport.CloseIdleConnections()
	response, err := (&http.Client{Transport: transport}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %d %s", url, response.StatusCode, http.StatusText(response.StatusCode))
	}
	_, err = io.Copy(io.MultiWriter(to, heard(func() { stalled.Reset(c.silence) })), io.LimitReader(response.Body, sizeLimit))
	return err
}

// heard is a writer that only takes note.
type heard func()

func (h heard) Write(data []byte) (int, error) {
	h()
	return len(data), nil
}
