package kind

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
)

// Image is an image that the engine holds.
type Image struct {
	// Ref is the name by which pods find it, always with a tag.
	Ref          string
	ID           string
	Architecture string
}

// FindImage looks for a local image. It never pulls.
func (e Engine) FindImage(ctx context.Context, name string) (Image, error) {
	if strings.Contains(name, "@") {
		return Image{}, fmt.Errorf("%q names a digest, which saving an image does not keep: give the image a tag, and use that", name)
	}
	out, err := e.output(ctx, "image", "inspect", "--", name)
	if err != nil {
		return Image{}, fmt.Errorf("%s has no image %q, so build or pull it first (%w)", e, name, err)
	}
	return parseImage(name, out)
}

func parseImage(name string, inspected []byte) (Image, error) {
	var images []struct {
		ID, Architecture string
		RepoTags         []string
	}
	if err := json.Unmarshal(inspected, &images); err != nil || len(images) != 1 {
		return Image{}, fmt.Errorf("cannot read what the engine says of the image %q", name)
	}
	image := images[0]
	// Saving a name with no tag would save all its tags.
	want := name
	if !hasTag(name) {
		want += ":latest"
	}
	i := slices.IndexFunc(image.RepoTags, func(tag string) bool { return ImageIdentity(tag) == ImageIdentity(want) })
	if i < 0 { // Podman puts localhost/ before what it builds, and pods must then do so too
		i = slices.IndexFunc(image.RepoTags, func(tag string) bool { return strings.HasSuffix(tag, "/"+want) })
	}
	if i < 0 {
		return Image{}, fmt.Errorf("%q is an image's ID, but pods find an image by name: give the image a tag, and use that", name)
	}
	return Image{Ref: image.RepoTags[i], ID: "sha256:" + strings.TrimPrefix(image.ID, "sha256:"), Architecture: image.Architecture}, nil
}

// hasTag tells a tag from a registry's port.
func hasTag(name string) bool { return strings.LastIndex(name, ":") > strings.LastIndex(name, "/") }

// ImageIdentity drops the parts of an image's name that engines add or leave out as they like:
// Docker Hub's prefixes, and a tag beside a digest.
func ImageIdentity(ref string) string {
	if name, digest, pinned := strings.Cut(ref, "@"); pinned && hasTag(name) {
		ref = name[:strings.LastIndex(name, ":")] + "@" + digest
	}
	return strings.TrimPrefix(strings.TrimPrefix(ref, "docker.io/"), "library/")
}

// Load copies an image of the nodes' engine into those nodes that lack it, and returns how many did.
func Load(ctx context.Context, nodes []Node, image Image) (int, error) {
	var lacking []Node
	for _, node := range nodes {
		if !node.has(ctx, image) {
			lacking = append(lacking, node)
		}
	}
	if len(lacking) == 0 {
		return 0, nil
	}
	archive, err := os.CreateTemp("", "kubectl-lab-*.tar")
	if err != nil {
		return 0, err
	}
	defer os.Remove(archive.Name())
	defer archive.Close()
	if err := lacking[0].Engine.run(ctx, archive, "save", image.Ref); err != nil {
		return 0, fmt.Errorf("save %s: %w", image.Ref, err)
	}

	group, ctx := errgroup.WithContext(ctx)
	for _, node := range lacking {
		group.Go(func() error { return node.load(ctx, image, io.NewSectionReader(archive, 0, math.MaxInt64)) })
	}
	if err := group.Wait(); err != nil {
		return 0, fmt.Errorf("load %s: %w", image.Ref, err)
	}
	return len(lacking), nil
}

// registerLimit is how long CRI may take to learn of an imported image.
var registerLimit = 10 * time.Second

// load returns when pods can use the image. An import can succeed and yet give them nothing.
func (n Node) load(ctx context.Context, image Image, archive io.Reader) error {
	foreign := image.Architecture != n.Arch
	if foreign { // if CRI does not take it, it must not go on offering an older image under that name
		names, err := n.imageNames(ctx)
		if err == nil {
			err = n.removeNames(ctx, names, func(name imageName) bool { return name.is(image.Ref) })
		}
		if err != nil {
			return err
		}
	}
	// A foreign image would otherwise be skipped, though Docker Desktop can emulate it.
	err := n.importArchive(importer{Node: n.handle, ctx: ctx, allPlatforms: foreign}, archive)
	if err == nil {
		err = kube.Await(ctx, registerLimit, func(ctx context.Context) (string, error) {
			if n.ImageID(ctx, image.Ref) == "" {
				return "node " + n.Name + " has imported it, but does not offer it to pods", nil
			}
			return "", nil
		})
	}
	if err != nil && foreign && ctx.Err() == nil {
		return fmt.Errorf("it is built for %s and the nodes are %s, so build or pull it with --platform linux/%[2]s (%w)",
			cmp.Or(image.Architecture, "another architecture"), n.Arch, err)
	}
	return err
}
