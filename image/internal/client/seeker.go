package client

import "bytes"

// seeker looks for a text in what is written to it, in pieces of any size.
type seeker struct {
	text  []byte
	found bool
	tail  []byte // the end of what came so far, in which the text may have begun
}

func (s *seeker) Write(p []byte) (int, error) {
	if !s.found {
		overlap := len(s.text) - 1
		s.tail = append(s.tail, p[:min(len(p), overlap)]...)
		s.found = bytes.Contains(s.tail, s.text) || bytes.Contains(p, s.text)
		if len(p) > overlap {
			s.tail = append(s.tail[:0], p[len(p)-overlap:]...)
		}
		s.tail = s.tail[max(0, len(s.tail)-overlap):]
	}
	return len(p), nil
}
