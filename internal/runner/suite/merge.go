package suite

import (
	"bufio"
	"errors"
	"fmt"
	"os"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
)

// Merge joins the records of a job's shares into the job's own, and then removes
// them. The header is the first share's, and each run names its cluster as env.
func (j Job) Merge(shares []Job) error {
	if err := j.SetAside(); err != nil {
		return err
	}
	m := merger{job: j}
	var err error
	for i := 0; i < len(shares) && err == nil; i++ {
		err = m.add(shares[i].Record, i)
	}
	if m.writer == nil {
		return err
	}
	if err == nil {
		err = m.finish()
	}
	if err = errors.Join(err, m.writer.Close()); err != nil {
		return errors.Join(err, os.Remove(j.Record))
	}
	for _, share := range shares {
		err = errors.Join(err, os.Remove(share.Record))
	}
	return err
}

type merger struct {
	job    Job
	writer *record.Writer
}

// add copies a share's lines as they are, so that their numbering and any unknown kinds survive.
func (m *merger) add(path string, env int) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var share record.Assembler
	scanner := bufio.NewScanner(file)
	scanner.Buffer(nil, record.MaxLineBytes)
	for scanner.Scan() {
		step, err := share.Add(scanner.Bytes())
		switch {
		case err != nil:
		case step == record.Began && m.writer == nil:
			share.Header.Cell.Spec.Runs = m.job.Cell.Spec.Runs
			m.writer, err = record.Create(m.job.Record, *share.Header)
		case step == record.RunStarted:
			share.Run.Env = env
			if system := share.Header.System; system != nil && env > 0 {
				share.Run.Services = system.Services
			}
			err = m.writer.StartRun(share.Run.Opening)
		case step == record.RunEnded:
			err = m.writer.EndRun(share.Run.Closing)
		case share.Open && step != record.Progressed:
			err = m.writer.AppendRaw(scanner.Bytes())
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return scanner.Err()
}

func (m *merger) finish() error {
	result, err := analysis.File(m.job.Record, analysis.Options{})
	if err != nil {
		return err
	}
	return m.writer.Finish(result.Verdict)
}
