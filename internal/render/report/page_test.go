package report

import "testing"

func TestWrapBreaksOnlySentences(t *testing.T) {
	for text, want := range map[string]string{
		"exactly twenty wide.\n\n":                    "exactly twenty wide.\n\n",
		"  Cause: the pod stopped listening early.\n": "  Cause: the pod\n    stopped\n    listening early.\n",
		"a row   of a table   that is too wide\n":     "a row   of a table   that is too wide\n",
		"Fix: run: kubectl lab tune deploy/shop\n":    "Fix: run:\n  kubectl lab tune deploy/shop\n",
	} {
		if got := wrap(text, 20); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
