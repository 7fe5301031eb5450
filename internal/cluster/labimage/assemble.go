package labimage

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
)

// reference names the image by its content.
func reference(labd []byte) string {
	sum := sha256.Sum256(labd)
	return fmt.Sprintf("%s:%x", repository, sum[:8])
}

// assemble returns the archive of an image that holds labd and an empty /tmp.
func assemble(ref, arch string, labd []byte) ([]byte, error) {
	tag, err := name.NewTag(ref)
	if err != nil {
		return nil, err
	}
	files, err := rootFiles(labd)
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: arch,
		RootFS:       v1.RootFS{Type: "layers"},
		Config:       v1.Config{Entrypoint: []string{wire.Binary}},
	})
	if err != nil {
		return nil, err
	}
	// The layer goes through a local pipe, so compressing it would only cost time.
	if image, err = mutate.AppendLayers(image, static.NewLayer(files, types.DockerUncompressedLayer)); err != nil {
		return nil, err
	}
	var archive bytes.Buffer
	err = tarball.Write(tag, image, &archive)
	return archive.Bytes(), err
}

func rootFiles(labd []byte) ([]byte, error) {
	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	if err := errors.Join(
		w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "tmp/", Mode: 0o1777}),
		w.WriteHeader(&tar.Header{Name: strings.TrimPrefix(wire.Binary, "/"), Mode: 0o755, Size: int64(len(labd))}),
	); err != nil {
		return nil, err
	}
	if _, err := w.Write(labd); err != nil {
		return nil, err
	}
	err := w.Close()
	return layer.Bytes(), err
}
