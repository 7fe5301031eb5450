package judgecmd

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"testing"
	"testing/fstest"

	sample "github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
)

func zipOf(t *testing.T, files fstest.MapFS) []byte {
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	sample.Must(t, errors.Join(w.AddFS(files), w.Close()))
	return data.Bytes()
}

func tarballOf(t *testing.T, files fstest.MapFS) []byte {
	var data bytes.Buffer
	packed := gzip.NewWriter(&data)
	w := tar.NewWriter(packed)
	sample.Must(t, errors.Join(w.AddFS(files), w.Close(), packed.Close()))
	return data.Bytes()
}

func TestAFailingRecordIsFoundWhereverItLies(t *testing.T) {
	fails := recordOf(t, sample.Header("shop"), 7, 4)
	files := fstest.MapFS{"out/shop.jsonl": {Data: fails}, "out/log.txt": {Data: []byte("log")}, "__MACOSX/out/._shop.jsonl": {Data: []byte{0, 5}}}
	zipped, tarball := zipOf(t, files), tarballOf(t, files)
	nested := func(depth int) []byte {
		data := zipped
		for range depth - 1 {
			data = zipOf(t, fstest.MapFS{"inner.zip": {Data: data}})
		}
		return data
	}
	file := func(name string, data []byte) func(*testing.T) {
		return func(t *testing.T) { write(t, "records/"+name, data) }
	}
	link := func(to string) func(*testing.T) {
		return func(t *testing.T) { sample.Must(t, os.Symlink(to, "records/link")) }
	}
	for name, c := range map[string]struct {
		place     func(*testing.T)
		status    int
		complaint string
	}{
		"a linked folder":      {link("../elsewhere"), 1, ""},
		"a linked file":        {link("../elsewhere/shop.jsonl"), 1, ""},
		"a loop":               {link(".."), 0, ""},
		"a broken link":        {link("gone"), 2, "link: the link leads nowhere"},
		"a zip":                {file("artifact.zip", zipped), 1, ""},
		"a zip with no name":   {file("download", zipped), 1, ""},
		"a tarball":            {file("artifact.tar.gz", tarball), 1, ""},
		"a tarball in a zip":   {file("a.zip", zipOf(t, fstest.MapFS{"a.tgz": {Data: tarball}})), 1, ""},
		"nested to the limit":  {file("a.zip", nested(3)), 1, ""},
		"nested past it":       {file("a.zip", nested(4)), 2, "limit of 3"},
		"a cut zip":            {file("a.zip", zipped[:len(zipped)/2]), 2, "cannot be read to its end"},
		"a cut tarball":        {file("a.tgz", tarball[:len(tarball)-9]), 2, "cannot be read to its end"},
		"xz":                   {file("a.tar.xz", []byte("\xfd7zXZ\x00")), 2, "unpack it"},
		"an archive of others": {file("logs.zip", zipOf(t, fstest.MapFS{"log.txt": files["out/log.txt"]})), 0, "logs.zip, which holds no record"},
		"a link out of a tar":  {file("a.tgz", tarballOf(t, fstest.MapFS{"out": {Mode: os.ModeSymlink, Data: []byte("/elsewhere")}})), 2, "leads out of the archive"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			write(t, "records/cart.jsonl", recordOf(t, sample.Header("cart"), 0))
			write(t, "elsewhere/shop.jsonl", fails)
			c.place(t)
			labjudge(t, nil, "records").gives(c.status, "cart").complains(c.complaint)
		})
	}

	t.Chdir(t.TempDir())
	for name, data := range map[string][]byte{"a.zip": zipped, "a.tar.gz": tarball} {
		labjudge(t, data, "-").gives(1, "11 of 800")
		labjudge(t, nil, write(t, name, data)).gives(1, name+"/out/shop.jsonl")
		labjudge(t, nil, "explain", name+"/out/shop.jsonl").gives(1, "11 of 800")
	}
}

func TestAnArchiveThatGrowsWithoutBoundsIsRefused(t *testing.T) {
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	member, err := w.Create("shop.jsonl")
	sample.Must(t, err)
	header, _, _ := bytes.Cut(recordOf(t, sample.Header("shop"), 0), []byte("\n"))
	_, err = io.Copy(member, io.MultiReader(bytes.NewReader(header), bytes.NewReader(bytes.Repeat([]byte("\n"+`{"ev":"x","a":"`+string(bytes.Repeat([]byte("a"), 1<<20))+`"}`), 40))))
	sample.Must(t, errors.Join(err, w.Close()))
	labjudge(t, data.Bytes(), "-").gives(2).complains("compression bomb")
}

func TestARecordThatWasSetAsideGivesWayToItsReplacement(t *testing.T) {
	interrupted := func(failures int) []byte {
		data := recordOf(t, sample.Header("shop"), failures, 0, 0, 0)
		return data[:len(data)*3/8]
	}
	t.Chdir(t.TempDir())
	write(t, "shop.jsonl.old-1", interrupted(0))
	labjudge(t, nil, ".").gives(3)
	write(t, "shop.jsonl", recordOf(t, sample.Header("shop"), 0, 0, 0, 0))
	labjudge(t, nil, ".").gives(0).complains("skipped shop.jsonl.old-1, which shop.jsonl replaces")
	labjudge(t, nil, "shop.jsonl.old-1").gives(3)

	// To interrupt a cell and resume it is no way to be rid of its failures, but to mend the workload is.
	write(t, "shop.jsonl.old-1", interrupted(5))
	labjudge(t, nil, ".").gives(3, "5 of 400")
	mended := sample.Header("shop")
	mended.Cell.Spec.Server.PreStop++
	write(t, "shop.jsonl", recordOf(t, mended, 0, 0, 0, 0))
	labjudge(t, nil, ".").gives(0).complains("It had 5 failed requests")
}
