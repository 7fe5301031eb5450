//go:build e2e

package e2e

import (
	"archive/tar"
	"bytes"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	kind "sigs.k8s.io/kind/pkg/cluster"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"
)

func TestLoadAgainIsHarmlessAndAnUnknownImageIsNamed(t *testing.T) {
	wantRows(t, lab(t, "load", serversImage).wantStatus(t, 0).Stdout, ".*"+serversImage+" is in every node")
	wantRows(t, lab(t, "load", "no-such-image:1").wantStatus(t, 2).Stderr, `error: .* has no image "no-such-image:1"`)
}

func TestImportTakesAnIndexThatLacksOtherPlatforms(t *testing.T) {
	_, nodes := connectShared(t)
	node := nodes[0]
	const ref = "example.invalid/partial:1"
	archive := partialArchive(t, ref, node.Arch)

	containers, err := kind.NewProvider().ListInternalNodes(node.Cluster)
	if err != nil {
		t.Fatal(err)
	}
	for _, container := range containers {
		if container.String() == node.Container && nodeutils.LoadImageArchive(container, bytes.NewReader(archive)) == nil {
			t.Error("kind's own import takes this archive, so it does not show the problem")
		}
	}
	if err := node.Import(t.Context(), bytes.NewReader(archive)); err != nil {
		t.Fatal(err)
	}
	// This fails unless the kubelet's runtime knows the image.
	if _, err := node.Output(t.Context(), "crictl", "inspecti", ref); err != nil {
		t.Error(err)
	}
	if _, err := node.Output(t.Context(), "crictl", "rmi", ref); err != nil {
		t.Error(err)
	}
}

// partialArchive is what Docker's containerd image store saves of a pulled image: an
// index of two platforms, and the content of one.
func partialArchive(t *testing.T, ref, arch string) []byte {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var archive bytes.Buffer
	files := tar.NewWriter(&archive)
	add := func(name string, data []byte) {
		check(files.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(data))}))
		_, err := files.Write(data)
		check(err)
	}
	blob := func(data []byte, err error) {
		check(err)
		digest, _, err := v1.SHA256(bytes.NewReader(data))
		check(err)
		add("blobs/"+strings.Replace(digest.String(), ":", "/", 1), data)
	}

	emptyTar := make([]byte, 1024)
	var index v1.ImageIndex = empty.Index
	for _, platform := range []v1.Platform{{OS: "linux", Architecture: arch}, {OS: "linux", Architecture: "s390x"}} {
		image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: platform.OS, Architecture: platform.Architecture, RootFS: v1.RootFS{Type: "layers"}})
		check(err)
		image, err = mutate.AppendLayers(image, static.NewLayer(emptyTar, types.DockerUncompressedLayer))
		check(err)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
		if platform.Architecture == arch {
			blob(emptyTar, nil)
			blob(image.RawConfigFile())
			blob(image.RawManifest())
		}
	}
	blob(index.RawManifest())
	named := v1.Descriptor{Annotations: map[string]string{"io.containerd.image.name": ref}}
	top, err := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: index, Descriptor: named}).RawManifest()
	check(err)
	add("index.json", top)
	add("oci-layout", []byte(`{"imageLayoutVersion":"1.0.0"}`))
	check(files.Close())
	return archive.Bytes()
}
