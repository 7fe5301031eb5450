package analysis

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
	"github.com/kubectl-lab/kubectl-lab/internal/record/scan"
)

var (
	seeds     = flag.Int("seeds", 500, "how many damaged records TestAccidents judges")
	firstSeed = flag.Int("first-seed", 0, "the seed with which it begins")
)

// text is the lines of a record, each with its newline.
type text [][]byte

func (t text) bytes() []byte { return bytes.Join(t, nil) }

func isKind(line []byte, kind string) bool { return bytes.HasPrefix(line, []byte(`{"ev":"`+kind+`"`)) }

func isFailure(line []byte) bool {
	return isKind(line, "req") && !bytes.Contains(line, []byte(`"o":"ok"`))
}

// runs returns the lines of each complete run that is not a warm-up.
func (t text) runs() (runs []text) {
	start := -1
	for i, line := range t {
		if isKind(line, "run-start") && !bytes.Contains(line, []byte(`"warmup":true`)) {
			start = i
		} else if isKind(line, "run-end") && start >= 0 {
			runs, start = append(runs, t[start:i+1]), -1
		}
	}
	return runs
}

func readText(t *testing.T, path string) text {
	file, err := os.Open(path)
	sampletest.Must(t, err)
	defer file.Close()
	plain, err := scan.Decompress(file)
	sampletest.Must(t, err)
	defer plain.Close()
	data, err := io.ReadAll(plain)
	sampletest.Must(t, err)
	return slices.Collect(bytes.Lines(data))
}

// original is a finished record of real runs, whose truth is known.
type original struct {
	name string
	text
	runs int
	// bad has the start of the run that lost requests or never recovered, if there is one, and proof the lines that show it.
	bad   float64
	proof text
}

var plannedRuns = regexp.MustCompile(`"runs":\d+`)

// compose makes a record of some runs, of which the one at the index bad is not sound.
func compose(t *testing.T, name string, header []byte, bad int, runs ...text) original {
	o := original{name: name, runs: len(runs), text: text{plannedRuns.ReplaceAll(header, fmt.Appendf(nil, `"runs":%d`, len(runs)))}}
	o.text = append(o.text, slices.Concat(runs...)...)
	result, err := Read(name, bytes.NewReader(o.bytes()), Options{})
	sampletest.Must(t, err)
	verdict, err := json.Marshal(result.Verdict)
	sampletest.Must(t, err)
	o.text = append(o.text, fmt.Appendf(nil, `{"ev":"verdict","verdict":%s}`+"\n", verdict))
	if bad >= 0 {
		o.bad = result.Runs[bad].Opening.Start
		o.proof = slices.DeleteFunc(slices.Clone(runs[bad]), func(line []byte) bool {
			return !isFailure(line) && !bytes.Contains(line, []byte("come to rest"))
		})
	}
	return o
}

// originals have one bad run at most, which is the easiest to lose.
func originals(t *testing.T) []original {
	example := func(name string) ([]byte, []text) {
		all := readText(t, "../../../examples/records/"+name+".jsonl.zst")
		return all[0], all.runs()
	}
	header, mixed := example("pod-deletion")
	lossy := slices.DeleteFunc(slices.Clone(mixed), func(run text) bool { return !slices.ContainsFunc(run, isFailure) })
	clean := slices.DeleteFunc(mixed, func(run text) bool { return slices.ContainsFunc(run, isFailure) })
	fixedHeader, fixed := example("pod-deletion-pre-stop")
	stuck := func(run text, closing string) text {
		end := bytes.Replace(run[len(run)-1], []byte(`"acts":`), []byte(closing+`,"acts":`), 1)
		return append(slices.Clone(run[:len(run)-1]), end)
	}
	stallHeader, stalls := example("app-stall")
	cacheHeader, caches := example("cache-sharded")
	hog := readText(t, "testdata/hog-false-fail.jsonl.zst")
	return []original{
		compose(t, "lossy last", header, 2, clean[0], clean[1], lossy[0]),
		compose(t, "lossy first", header, 0, lossy[1], clean[0]),
		compose(t, "lossy between", header, 1, clean[0], lossy[2], clean[1]),
		compose(t, "unrecovered", fixedHeader, 1, fixed[0], stuck(fixed[1], `"unrecovered":{"what":"it did not come to rest","since":0}`)),
		compose(t, "unrecovered by a note", fixedHeader, 0, stuck(fixed[2], `"notes":["the workload did not come to rest: 1 of 2 replicas are ready"]`), fixed[3]),
		compose(t, "clean", fixedHeader, -1, fixed[4], fixed[5]),
		compose(t, "predicted loss", stallHeader, -1, stalls[0], stalls[1]),
		compose(t, "cache", cacheHeader, -1, caches...),
		compose(t, "starved control plane", hog[0], -1, hog.runs()[:2]...),
	}
}

// stretch picks some lines that follow each other: as often a handful as thousands.
func stretch(r *rand.Rand, t text) (from, to int) {
	from = r.IntN(len(t))
	return from, min(len(t), from+1+r.IntN(1<<r.IntN(13)))
}

var sourceOf = regexp.MustCompile(`"by":"[^"]+"`)

// silence takes the lines of some sources out of a run, from a random line on or up to it.
func silence(r *rand.Rand, t text, source func(line []byte) bool) text {
	at, step := r.IntN(len(t)), 1-2*r.IntN(2)
	t = slices.Clone(t)
	for ; at > 0 && at < len(t) && !isKind(t[at], "run-start") && !isKind(t[at], "run-end"); at += step {
		if source(t[at]) {
			t[at] = nil
		}
	}
	return slices.DeleteFunc(t, func(line []byte) bool { return line == nil })
}

func withRun(r *rand.Rand, t text, change func(run text) text) text {
	runs := t.runs()
	if len(runs) == 0 {
		return t
	}
	run := runs[r.IntN(len(runs))]
	from := cap(t) - cap(run)
	return slices.Concat(t[:from], change(run), t[from+len(run):])
}

var lineAccidents = []struct {
	name   string
	befall func(*rand.Rand, text) text
}{
	{"lines lost", func(r *rand.Rand, t text) text { from, to := stretch(r, t); return slices.Concat(t[:from], t[to:]) }},
	{"lines repeated", func(r *rand.Rand, t text) text { from, to := stretch(r, t); return slices.Concat(t[:to], t[from:]) }},
	{"lines late", func(r *rand.Rand, t text) text {
		from, to := stretch(r, t)
		middle := from + r.IntN(to-from)
		return slices.Concat(t[:from], t[middle:to], t[from:middle], t[to:])
	}},
	{"a source silent", func(r *rand.Rand, t text) text {
		var sources [][]byte
		for _, line := range t[:min(len(t), 3000)] {
			if by := sourceOf.Find(line[:min(len(line), 120)]); by != nil && !slices.ContainsFunc(sources, func(s []byte) bool { return bytes.Equal(s, by) }) {
				sources = append(sources, by)
			}
		}
		if sources == nil {
			return t
		}
		source := sources[r.IntN(len(sources))]
		return silence(r, t, func(line []byte) bool { return bytes.Contains(line, source) })
	}},
	{"every client silent", func(r *rand.Rand, t text) text {
		return silence(r, t, func(line []byte) bool { return isKind(line, "req") })
	}},
	{"failures filtered out", func(_ *rand.Rand, t text) text { return slices.DeleteFunc(slices.Clone(t), isFailure) }},
	{"a run lost", func(r *rand.Rand, t text) text { return withRun(r, t, func(text) text { return nil }) }},
	{"a run repeated", func(r *rand.Rand, t text) text {
		return withRun(r, t, func(run text) text { return slices.Repeat(run, 2) })
	}},
	{"the last line lost", func(_ *rand.Rand, t text) text { return t[:len(t)-1] }},
}

func gzipped(data []byte) []byte {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // the level is valid, and a Buffer takes everything
	_, _ = w.Write(data)
	_ = w.Close()
	return packed.Bytes()
}

// readable is the text of a packed file, as far as it can be unpacked.
func readable(packed []byte) (data []byte) {
	if plain, err := gzip.NewReader(bytes.NewReader(packed)); err == nil {
		data, _ = io.ReadAll(plain)
	}
	return data
}

// Each returns the file, and what is left to be read of the text.
var fileAccidents = []struct {
	name   string
	befall func(*rand.Rand, []byte) (file, left []byte)
}{
	{"cut", func(r *rand.Rand, data []byte) ([]byte, []byte) { data = data[:r.IntN(len(data))]; return data, data }},
	{"cut and padded", func(r *rand.Rand, data []byte) ([]byte, []byte) { clear(data[r.IntN(len(data)):]); return data, data }},
	{"a block zeroed", func(r *rand.Rand, data []byte) ([]byte, []byte) {
		at := r.IntN(len(data))
		clear(data[at:min(len(data), at+4096)])
		return data, data
	}},
	{"appended to itself", func(_ *rand.Rand, data []byte) ([]byte, []byte) { return slices.Repeat(data, 2), data }},
	{"packed and cut", func(r *rand.Rand, data []byte) ([]byte, []byte) {
		packed := gzipped(data)
		packed = packed[:r.IntN(len(packed))]
		return packed, readable(packed)
	}},
	{"packed, with a bit flipped", func(r *rand.Rand, data []byte) ([]byte, []byte) {
		packed := gzipped(data)
		packed[r.IntN(len(packed))] ^= 1 << r.IntN(8)
		return packed, data
	}},
}

// damage lets up to two accidents befall the lines, and perhaps one the file.
func damage(r *rand.Rand, t text) (file, left []byte, story []string) {
	count := r.IntN(3)
	for range count {
		if accident := lineAccidents[r.IntN(len(lineAccidents))]; len(t) > 1 {
			t, story = accident.befall(r, t), append(story, accident.name)
		}
	}
	if file = t.bytes(); len(file) == 0 || count > 0 && r.IntN(4) > 0 {
		return file, file, story
	}
	accident := fileAccidents[r.IntN(len(fileAccidents))]
	file, left = accident.befall(r, file)
	return file, left, append(story, accident.name)
}

// wrong says what is false in the result of a damaged record. Left is what remains of its text.
func (o original) wrong(r *Result, left []byte) string {
	for _, run := range r.Runs {
		switch bad := run.Opening.Start == o.bad; {
		case run.Counted() && run.Check.OK && bad:
			return "the bad run passes"
		case run.Counted() && !run.Check.OK && !bad:
			return "a sound run fails: " + run.Check.Why
		}
	}
	shows := func(line []byte) bool { return bytes.Contains(left, line) }
	switch {
	case r.Verdict.Counted > o.runs:
		return "a run counts twice"
	case o.proof == nil && r.Status() == StatusFails:
		return "a sound record fails: " + r.Verdict.Why
	case o.proof != nil && r.Status() == StatusOK && (shows(o.text[len(o.text)-1]) || slices.ContainsFunc(o.proof, shows)):
		return "the record passes, though it still shows what went wrong"
	}
	return ""
}

// A damaged record may be refused, or inconclusive. It may not get the opposite of its true verdict.
func TestAccidentsNeverTurnAVerdict(t *testing.T) {
	all := originals(t)
	var statuses [2][4]int
	tried := []int{1798, 1898, 3084, 6803} // each of these needs a safeguard that no earlier seed does
	for seed := range *seeds {
		tried = append(tried, *firstSeed+seed)
	}
	for _, seed := range slices.Compact(slices.Sorted(slices.Values(tried))) {
		o := all[seed%len(all)]
		file, left, story := damage(rand.New(rand.NewPCG(uint64(seed), 17)), o.text)
		name := fmt.Sprintf("seed %d (%s: %s)", seed, o.name, strings.Join(story, ", "))
		hang := time.AfterFunc(2*time.Minute, func() { panic(name + " hangs") })
		result, err := Read(o.name, bytes.NewReader(file), Options{})
		hang.Stop()
		status := StatusError
		if err == nil {
			status = result.Status()
			if wrong := o.wrong(result, left); wrong != "" {
				t.Errorf("%s: %s", name, wrong)
			}
		}
		statuses[min(1, len(o.proof))][status]++
	}
	t.Logf("by exit status, sound records: %v; bad records: %v", statuses[0], statuses[1])
	// A judge that gave no verdict would never give a wrong one.
	if *seeds >= 100 && (statuses[0][StatusOK] < *seeds/20 || statuses[1][StatusFails] < *seeds/20) {
		t.Error("too few records kept their verdict")
	}
}
