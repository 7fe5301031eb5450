package lines

import (
	"bytes"
	"reflect"
	"slices"
	"testing"
)

func TestEveryKindHasOneTypeAndSurvivesItsJSON(t *testing.T) {
	all := slices.Concat(clientKinds, serverKinds, apiKinds, nodeKinds, meshKinds, proxyKinds, streamKinds, scalingKinds, routingKinds, hopKinds, labKinds)
	if len(all) != len(types) {
		t.Errorf("%d types share %d kinds", len(all), len(types))
	}
	for kind := range types {
		line := New(kind)
		*line.Header() = Head{T: 1234.567, By: "agent/worker", Seq: 8}
		data, err := Marshal(line)
		if err != nil {
			t.Fatal(err)
		}
		if back, err := Unmarshal(data); err != nil || !reflect.DeepEqual(back, line) {
			t.Errorf("%s came back as %+v, %v", data, back, err)
		}
	}
}

func TestAnUnknownKindIsSkippedAndAWrongFieldIsNot(t *testing.T) {
	if line, err := Unmarshal([]byte(`{"ev":"from-a-later-release","t":1,"d":"text"}`)); line != nil || err != nil {
		t.Errorf("got %v, %v", line, err)
	}
	if _, err := Unmarshal([]byte(`{"ev":"req","t":1,"d":"text"}`)); err == nil {
		t.Error("a request with a duration of text was read")
	}
}

func FuzzUnmarshal(f *testing.F) {
	f.Add([]byte(`{"ev":"req","t":1.5,"d":2,"o":"ok","p":"client-0","n":"worker","lp":40000}`))
	f.Add([]byte(`{"ev":"rules","t":2,"node":"worker","b":["10.0.0.1:80"],"prev":null}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		line, _ := Unmarshal(data)
		if line == nil {
			return
		}
		once, err := Marshal(line)
		if err != nil {
			t.Fatal(err)
		}
		if line, err = Unmarshal(once); err != nil {
			t.Fatal(err)
		}
		if twice, _ := Marshal(line); !bytes.Equal(once, twice) {
			t.Errorf("%s became %s", once, twice)
		}
	})
}
