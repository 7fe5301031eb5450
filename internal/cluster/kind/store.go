package kind

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"sigs.k8s.io/kind/pkg/cluster/nodes"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"
	kindexec "sigs.k8s.io/kind/pkg/exec"

	"github.com/kubectl-lab/kubectl-lab/internal/wait"
)

// A node has two views of its images. containerd holds names, each for the digest of a manifest or an index.
// CRI, which pods go by, follows it a moment later, and knows an image by the digest of its configuration.

// ImageID returns CRI's ID of the node's image of that name, or "" if the node has none.
// A node that does not answer has none, so that loading into it reports the cause.
func (n Node) ImageID(ctx context.Context, ref string) string {
	defer wait.Begin(ctx, wait.NoLimit, "node "+n.Name+" has not listed its images").End()
	id, _ := nodeutils.ImageID(importer{Node: n.handle, ctx: ctx}, ref)
	return id
}

// has tells whether pods of this node get that very image by its name.
func (n Node) has(ctx context.Context, image Image) bool {
	if id := n.ImageID(ctx, image.Ref); id == "" || id == image.ID {
		return id != ""
	}
	// Docker with the containerd image store knows an image as containerd does.
	names, _ := n.imageNames(ctx)
	return slices.ContainsFunc(names, func(name imageName) bool { return name.is(image.Ref) && name.digest == image.ID })
}

type imageName struct{ ref, digest string }

func (name imageName) is(ref string) bool { return ImageIdentity(name.ref) == ImageIdentity(ref) }

func (n Node) imageNames(ctx context.Context) ([]imageName, error) {
	out, err := n.Output(ctx, "ctr", "--namespace=k8s.io", "images", "list")
	var names []imageName
	for row := range strings.Lines(out) {
		if columns := strings.Fields(row); len(columns) > 2 && strings.Contains(columns[2], ":") {
			names = append(names, imageName{ref: columns[0], digest: columns[2]})
		}
	}
	return names, err
}

func (n Node) removeNames(ctx context.Context, names []imageName, unwanted func(imageName) bool) error {
	var refs []string
	for _, name := range names {
		if unwanted(name) {
			refs = append(refs, name.ref)
		}
	}
	if refs == nil {
		return nil
	}
	_, err := n.Output(ctx, "ctr", append([]string{"--namespace=k8s.io", "images", "delete", "--sync"}, refs...)...)
	return err
}

// RemoveImages takes a repository's images out of the node, under all their names.
// crictl would leave the name import-DATE@DIGEST that kind's way of importing adds.
func (n Node) RemoveImages(ctx context.Context, repository string) error {
	names, err := n.imageNames(ctx)
	if err != nil {
		return err
	}
	var digests []string
	for _, name := range names {
		if strings.HasPrefix(name.ref, repository+":") {
			digests = append(digests, name.digest)
		}
	}
	// containerd 2 gives that name to the archive's index, which lists the image.
	lists := func(name imageName) bool {
		index, _ := n.Output(ctx, "ctr", "--namespace=k8s.io", "content", "get", name.digest)
		return slices.ContainsFunc(digests, func(digest string) bool { return strings.Contains(index, digest) })
	}
	return n.removeNames(ctx, names, func(name imageName) bool {
		return slices.Contains(digests, name.digest) || strings.HasPrefix(name.ref, "import-") && lists(name)
	})
}

// Import loads the images of a Docker or OCI archive that suit the node's architecture.
func (n Node) Import(ctx context.Context, archive io.Reader) error {
	return n.importArchive(importer{Node: n.handle, ctx: ctx}, archive)
}

func (n Node) importArchive(through importer, archive io.Reader) error {
	defer wait.Begin(through.ctx, wait.NoLimit, "node "+n.Name+" is importing an image").End()
	if err := nodeutils.LoadImageArchive(through, archive); err != nil {
		return fmt.Errorf("node %s: %w", n.Name, withOutput(err, 1))
	}
	return nil
}

// importer makes kind's image helpers cancellable, and keeps them from asking for
// every platform. Docker's containerd image store saves an index that names all of an
// image's platforms but holds only those that were pulled, and importing all then fails.
type importer struct {
	nodes.Node
	ctx          context.Context
	allPlatforms bool
}

func (i importer) Command(command string, args ...string) kindexec.Cmd {
	if !i.allPlatforms {
		args = slices.DeleteFunc(args, func(arg string) bool { return arg == "--all-platforms" })
	}
	return i.CommandContext(i.ctx, command, args...)
}
