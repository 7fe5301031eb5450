package kube

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"
)

// Exec starts a command in a pod's container and returns its standard input
// and output as one stream. When the command fails, a read gives what it printed.
type Exec func(ctx context.Context, namespace, pod, container string, command ...string) (io.ReadWriteCloser, error)

func (c *Cluster) exec(ctx context.Context, namespace, pod, container string, command ...string) (io.ReadWriteCloser, error) {
	target := c.Client.CoreV1().RESTClient().Post().
		Namespace(namespace).Resource("pods").Name(pod).SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{Container: container, Command: command, Stdin: true, Stdout: true, Stderr: true}, scheme.ParameterCodec).
		URL()
	webSocket, err := remotecommand.NewWebSocketExecutor(c.Config, http.MethodGet, target.String())
	if err != nil {
		return nil, err
	}
	spdy, err := remotecommand.NewSPDYExecutor(c.Config, http.MethodPost, target)
	if err != nil {
		return nil, err
	}
	executor, err := remotecommand.NewFallbackExecutor(webSocket, spdy, httpstream.IsUpgradeFailure)
	if err != nil {
		return nil, err
	}

	stdin, toStdin := io.Pipe()
	fromStdout, stdout := io.Pipe()
	go func() {
		var stderr bytes.Buffer
		err := executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: stdin, Stdout: stdout, Stderr: &stderr})
		if err != nil && ctx.Err() == nil {
			err = fmt.Errorf("exec in pod %s/%s: %s", namespace, pod, cmp.Or(strings.TrimSpace(stderr.String()), err.Error()))
		}
		_ = stdout.CloseWithError(err)
		_ = stdin.CloseWithError(err)
	}()
	return execStream{fromStdout, toStdin}, nil
}

type execStream struct {
	*io.PipeReader
	*io.PipeWriter
}

func (s execStream) Close() error {
	_ = s.PipeReader.Close()
	return s.PipeWriter.Close()
}
