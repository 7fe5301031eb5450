package faults

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Setting is one field of a Spec, as a command line offers it.
type Setting struct {
	Flag  string
	Usage string
	field func(*Spec) field
}

// Value reads and writes one setting as text. It is a pflag.Value.
type Value interface {
	String() string
	Set(string) error
	// Type names the value in help. A "bool" flag may be given with no value.
	Type() string
}

// In returns the setting's place in spec.
func (s Setting) In(spec *Spec) Value { return s.field(spec) }

type field interface {
	Value
	isSet() bool
	// check completes a sentence that begins with the setting's name.
	check() error
}

// longest bounds every duration, so that a slip of the unit cannot harm a cluster for days.
const longest = Duration(time.Hour)

var (
	durationSetting = Setting{"duration", "how long the fault lasts",
		func(s *Spec) field { return durationField{&s.Duration} }}
	flapSetting = Setting{"flap", "repeat the fault within each run, as REST:DURATION such as 5s:8s; give it once for each repeat",
		func(s *Spec) field { return flapsField{&s.Flaps} }}
	leadSetting = Setting{"lead", "with --of kube-proxy, how long it has been frozen when the pod is deleted (default 500ms)",
		func(s *Spec) field { return durationField{&s.Lead} }}
	delaySetting = Setting{"delay", "the time added to each packet",
		func(s *Spec) field { return durationField{&s.Delay} }}
	quotaSetting = Setting{"cpu-quota", "the CPU time that the container gets in each period",
		func(s *Spec) field { return durationField{&s.CPUQuota} }}
	periodSetting = Setting{"cpu-period", "the period of the quota",
		func(s *Spec) field { return durationField{&s.CPUPeriod} }}
	quietSetting = Setting{"quiet", "pause the clients while the fault lasts, so that only keepalives can notice it",
		func(s *Spec) field { return boolField{&s.Quiet} }}
	retriesSetting = Setting{"retries", "the clients' net.ipv4.tcp_retries2 during each run (the kernel's own is 15)",
		func(s *Spec) field { return intField{&s.Retries} }}
	middleboxSetting = Setting{"middlebox", "put a middlebox before each replica that forgets a flow after this much silence",
		func(s *Spec) field { return durationField{&s.Middlebox} }}
	closeSetting = Setting{"close", "close the clients' connections, to show how long an ambient mesh keeps an unused tunnel",
		func(s *Spec) field { return boolField{&s.Close} }}
	servesSetting = Setting{"serves", "fail only the readiness check, and go on answering requests",
		func(s *Spec) field { return boolField{&s.Serves} }}
	toSetting = Setting{"to", "the replica count to scale in to (default one fewer)",
		func(s *Spec) field { return intField{&s.To} }}
	busyProxySetting = Setting{"busy-proxy", "make kube-proxy sync just before the fault, which then waits out minSyncPeriod",
		func(s *Spec) field { return boolField{&s.BusyProxy} }}
	wholeNodeSetting = Setting{"whole-node", "evict every pod that kubectl drain would, in any namespace",
		func(s *Spec) field { return boolField{&s.WholeNode} }}
	nodeSetting = Setting{"node", "the worker to drain (default each in turn)",
		func(s *Spec) field { return stringField{&s.Node} }}
)

var settings = []Setting{
	durationSetting, flapSetting, {Flag: "of", field: ofField}, leadSetting, delaySetting, quotaSetting, periodSetting,
	quietSetting, retriesSetting, middleboxSetting, servesSetting, toSetting, busyProxySetting, wholeNodeSetting, nodeSetting,
	closeSetting, accountSetting, deadlineSetting, lifetimeSetting,
	loadSetting, maxReplicasSetting, resourceSetting, utilizationSetting, stabilizationSetting,
}

func ofSetting(choices []Party) Setting {
	return Setting{"of", "what the fault hits: " + either(choices), ofField}
}

func ofField(s *Spec) field { return stringField{&s.Of} }

type durationField struct{ to *Duration }

func (f durationField) Set(text string) error { return f.to.UnmarshalText([]byte(text)) }
func (f durationField) Type() string          { return "duration" }
func (f durationField) isSet() bool           { return *f.to != 0 }

func (f durationField) String() string {
	if !f.isSet() {
		return "0" // what pflag takes for "no default"
	}
	return f.to.String()
}

func (f durationField) check() error {
	if *f.to < 0 || *f.to > longest {
		return fmt.Errorf("is %s: it must be more than 0 and at most 1h", *f.to)
	}
	return nil
}

type intField struct{ to *int }

func (f intField) String() string { return strconv.Itoa(*f.to) }
func (f intField) Type() string   { return "int" }
func (f intField) isSet() bool    { return *f.to != 0 }

// Set refuses 0, which a Spec would silently read as the default.
func (f intField) Set(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return errors.New("write a whole number, 1 or more")
	}
	*f.to = n
	return nil
}

func (f intField) check() error {
	if *f.to < 0 {
		return fmt.Errorf("is %d: it must be 1 or more", *f.to)
	}
	return nil
}

type boolField struct{ to *bool }

func (f boolField) String() string { return strconv.FormatBool(*f.to) }
func (f boolField) Type() string   { return "bool" }
func (f boolField) isSet() bool    { return *f.to }
func (f boolField) check() error   { return nil }

func (f boolField) Set(text string) error {
	on, err := strconv.ParseBool(text)
	if err != nil {
		return errors.New("write true or false")
	}
	*f.to = on
	return nil
}

type stringField struct{ to *string }

func (f stringField) String() string        { return *f.to }
func (f stringField) Set(text string) error { *f.to = text; return nil }
func (f stringField) Type() string          { return "string" }
func (f stringField) isSet() bool           { return *f.to != "" }
func (f stringField) check() error          { return nil }

type flapsField struct{ to *[]Flap }

func (f flapsField) Type() string { return "rest:duration" }
func (f flapsField) isSet() bool  { return len(*f.to) > 0 }

func (f flapsField) String() string {
	texts := make([]string, len(*f.to))
	for i, flap := range *f.to {
		texts[i] = flap.Rest.String() + ":" + flap.Duration.String()
	}
	return strings.Join(texts, ",")
}

// Set adds to the flaps, so that the flag can be repeated.
func (f flapsField) Set(text string) error {
	for one := range strings.SplitSeq(text, ",") {
		rest, duration, _ := strings.Cut(one, ":")
		var flap Flap
		if flap.Rest.UnmarshalText([]byte(rest)) != nil || flap.Duration.UnmarshalText([]byte(duration)) != nil {
			return fmt.Errorf("%q is not a flap: write the rest and then the duration, such as 5s:8s", one)
		}
		*f.to = append(*f.to, flap)
	}
	return nil
}

func (f flapsField) check() error {
	for i, flap := range *f.to {
		if min(flap.Rest, flap.Duration) <= 0 || max(flap.Rest, flap.Duration) > longest {
			return fmt.Errorf("%d rests %s and lasts %s: each must be more than 0 and at most 1h", i+1, flap.Rest, flap.Duration)
		}
	}
	return nil
}
