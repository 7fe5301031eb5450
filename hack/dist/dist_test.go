package main

import (
	"archive/zip"
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/fstest"

	"sigs.k8s.io/yaml"
)

// The tar archive, with real programs in it, is installed by Krew in test/e2e.
func TestZipHoldsTheFilesAndNoTime(t *testing.T) {
	files := fstest.MapFS{
		"kubectl-lab.exe": {Data: []byte("program"), Mode: 0o755, ModTime: fixedTime},
		"LICENSE":         {Data: []byte("terms"), Mode: 0o644, ModTime: fixedTime},
	}
	archive, err := packZip(files)
	if err != nil {
		t.Fatal(err)
	}
	read, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil || len(read.File) != len(files) {
		t.Fatalf("got %+v, %v", read, err)
	}
	for _, entry := range read.File {
		content, err := entry.Open()
		if err != nil {
			t.Fatal(err)
		}
		data, err := io.ReadAll(content)
		if want := files[entry.Name]; err != nil || want == nil || entry.Mode() != want.Mode || !bytes.Equal(data, want.Data) || !entry.Modified.Equal(fixedTime) {
			t.Errorf("got %+v holding %q, %v", entry.FileHeader, data, err)
		}
	}
}

func TestManifestHasEachPlatform(t *testing.T) {
	windows := platform{"windows", "amd64"}
	text, err := manifest("v1.2.3", []published{
		{platform{"darwin", "arm64"}, "https://example.com/a #1.tar.gz", "0123", "kubectl-lab"},
		{windows, "https://example.com/b.zip", "4567", windows.program("kubectl-lab")},
	})
	if err != nil {
		t.Fatal(err)
	}
	got, err := yaml.YAMLToJSONStrict(text)
	want := `"platforms":[` +
		`{"bin":"kubectl-lab","selector":{"matchLabels":{"arch":"arm64","os":"darwin"}},"sha256":"0123","uri":"https://example.com/a #1.tar.gz"},` +
		`{"bin":"kubectl-lab.exe","selector":{"matchLabels":{"arch":"amd64","os":"windows"}},"sha256":"4567","uri":"https://example.com/b.zip"}]`
	if err != nil || !strings.Contains(string(got), want) {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestBadArgumentsBuildNothing(t *testing.T) {
	for _, o := range []options{{version: "1.2.3", platforms: "linux/amd64"}, {version: "v1.2.3", platforms: "linux"}, {version: "v1.2.3", platforms: "linux/amd64,linux/amd64"}} {
		if err := run(o); err == nil || !strings.Contains(err.Error(), "not like") {
			t.Errorf("%+v: got %v", o, err)
		}
	}
}
