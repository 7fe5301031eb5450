package download

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const variable = "KUBECTL_LAB_TEST_TOOL"

// release is an archive laid out as Helm's is, with a folder of the program's name before the program.
var release = func() []byte {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	_ = archive.WriteHeader(&tar.Header{Name: "tool/", Typeflag: tar.TypeDir})
	for _, name := range []string{"LICENSE", "tool"} {
		_ = archive.WriteHeader(&tar.Header{Name: "linux-amd64/" + name, Size: int64(len(name) + 4)})
		_, _ = archive.Write([]byte("the " + name))
	}
	_, _ = archive.Close(), zipped.Close()
	return packed.Bytes()
}()

type rig struct {
	Cache
	file     File
	requests atomic.Int32
	said     string
}

func newRig(t *testing.T, answer http.HandlerFunc) *rig {
	r := &rig{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.requests.Add(1)
		answer(w, request)
	}))
	t.Cleanup(server.Close)
	r.Cache = Cache{dir: t.TempDir(), progress: func(step string) { r.said += step + "\n" }, silence: usualSilence}
	r.file = File{Title: "Tool 1.0", URL: server.URL + "/tool-1.0.tar.gz", SHA256: fmt.Sprintf("%x", sha256.Sum256(release)), Variable: variable}
	return r
}

func serveRelease(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Encoding", "gzip") // as some object stores label archives
	_, _ = w.Write(release)
}

func (r *rig) wantProgram(t *testing.T, content string, requests int32) {
	t.Helper()
	program, err := r.Program(t.Context(), r.file, "tool", t.TempDir())
	got, _ := os.ReadFile(program)
	if err != nil || string(got) != content || r.requests.Load() != requests {
		t.Fatalf("got %q, %v after %d requests; want %q after %d", got, err, r.requests.Load(), content, requests)
	}
}

func write(t *testing.T, path string, content []byte) string {
	t.Helper()
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTheCacheIsCheckedAtEachUse(t *testing.T) {
	r := newRig(t, serveRelease)
	r.wantProgram(t, "the tool", 1)
	r.wantProgram(t, "the tool", 1)
	write(t, filepath.Join(r.dir, "tool-1.0.tar.gz"), release[:len(release)-1])
	r.wantProgram(t, "the tool", 2)
	if !strings.Contains(r.said, "does not have its pinned checksum") {
		t.Errorf("it said only:\n%s", r.said)
	}
}

func TestABadDownloadLeavesNothing(t *testing.T) {
	for want, answer := range map[string]http.HandlerFunc{
		"and the lab pins": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>sign in</html>")) },
		"404 Not Found":    http.NotFound,
		"unexpected EOF": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100000")
			_, _ = w.Write(release)
		},
		"sent nothing for": func(w http.ResponseWriter, request *http.Request) {
			_, _ = w.Write(release[:10])
			w.(http.Flusher).Flush()
			<-request.Context().Done()
		},
	} {
		r := newRig(t, answer)
		if want == "sent nothing for" {
			r.silence = 100 * time.Millisecond
		}
		_, err := r.Fetch(t.Context(), r.file)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), variable) {
			t.Errorf("got %v, want %q and the remedy", err, want)
		}
		if left, _ := os.ReadDir(r.dir); len(left) > 0 {
			t.Errorf("%s: the cache holds %v", want, left)
		}
	}
}

func TestALocalCopyReplacesTheDownload(t *testing.T) {
	r, dir := newRig(t, serveRelease), t.TempDir()
	t.Setenv(variable, write(t, filepath.Join(dir, "pinned.tar.gz"), release))
	if r.wantProgram(t, "the tool", 0); r.said != "" {
		t.Errorf("of the pinned archive it said %q", r.said)
	}
	t.Setenv(variable, write(t, filepath.Join(dir, "tool"), []byte("my own")))
	if r.wantProgram(t, "my own", 0); !strings.Contains(r.said, "unchecked") {
		t.Errorf("of another program it said %q", r.said)
	}
	for local, want := range map[string]string{
		write(t, filepath.Join(dir, "other.tar.gz"), release[1:]): "not the pinned archive",
		filepath.Join(dir, "absent"):                              "names no file",
		dir:                                                       "names no file",
		"":                                                        "pins no Tool 1.0 for this platform",
	} {
		t.Setenv(variable, local)
		if _, err := r.Program(t.Context(), File{Title: "Tool 1.0", Variable: variable}, "tool", dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", local, err, want)
		}
	}
}
