package kernel

import (
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
)

// A program's stack holds the event that it builds, and a word of scratch below it.
const (
	eventAt   = -int16(unsafe.Sizeof(event{}))
	scratchAt = eventAt - 8
)

// The registers that survive a call of a helper.
const (
	arguments = asm.R6
	subject   = asm.R7 // the task or the socket that the event is about
	walker    = asm.R8
	spare     = asm.R9
)

// done labels a program's end.
const done = "done"

// assembler writes one program for the running kernel, whose BTF says where each
// struct's fields lie. So the build needs no C compiler and no kernel headers.
type assembler struct {
	*shared
	types  *btf.Spec
	pidns  uint32 // the inode of the node's PID namespace
	code   asm.Instructions
	symbol string // labels the next instruction
	err    error
}

// assemble frames a body with the zeroed event and the program's end.
func (a assembler) assemble(kind eventKind, body func(*assembler)) (asm.Instructions, error) {
	a.add(asm.Mov.Reg(arguments, asm.R1), asm.Mov.Imm(asm.R0, 0))
	for at := scratchAt; at < 0; at += 8 {
		a.add(asm.StoreMem(asm.RFP, at, asm.R0, asm.DWord))
	}
	body(&a)
	a.add(asm.StoreImm(asm.RFP, eventAt+int16(atKind), int64(kind), asm.Word), asm.FnKtimeGetNs.Call())
	a.store(atTime, asm.R0, asm.DWord)
	a.add(asm.LoadMapPtr(asm.R1, a.events.FD()))
	a.point(asm.R2, asm.RFP, int32(eventAt))
	a.add(asm.Mov.Imm(asm.R3, int32(-eventAt)), asm.Mov.Imm(asm.R4, 0), asm.FnRingbufOutput.Call(), asm.JEq.Imm(asm.R0, 0, done))

	a.add(asm.LoadMapValue(asm.R1, a.lost.FD(), 0), asm.Mov.Imm(asm.R2, 1), asm.StoreXAdd(asm.R1, asm.R2, asm.DWord))
	a.label(done)
	a.add(asm.Mov.Imm(asm.R0, 0), asm.Return())
	return a.code, a.err
}

func (a *assembler) add(instructions ...asm.Instruction) {
	if a.symbol != "" {
		instructions[0], a.symbol = instructions[0].WithSymbol(a.symbol), ""
	}
	a.code = append(a.code, instructions...)
}

func (a *assembler) label(symbol string) { a.symbol = symbol }

// argument loads the tracepoint's nth argument.
func (a *assembler) argument(to asm.Register, n int16, size asm.Size) {
	a.add(asm.LoadMem(to, arguments, 8*n, asm.DWord))
	if size == asm.Word {
		a.add(asm.Mov.Reg32(to, to))
	}
}

func (a *assembler) point(to, base asm.Register, offset int32) {
	a.add(asm.Mov.Reg(to, base), asm.Add.Imm(to, offset))
}

// read copies kernel memory to the stack. What cannot be read gives zeros.
func (a *assembler) read(stackAt int16, size int, base asm.Register, offset int32) {
	a.point(asm.R3, base, offset)
	a.point(asm.R1, asm.RFP, int32(stackAt))
	a.add(asm.Mov.Imm(asm.R2, int32(size)), asm.FnProbeReadKernel.Call())
}

// load sets a register to a field of the struct that base points to.
func (a *assembler) load(to, base asm.Register, field string, size asm.Size) {
	a.read(scratchAt, size.Sizeof(), base, a.offset(field))
	a.add(asm.LoadMem(to, asm.RFP, scratchAt, size))
}

// copy sets a field of the event to one of the struct that base points to.
func (a *assembler) copy(to uintptr, size int, base asm.Register, field string) {
	a.read(eventAt+int16(to), size, base, a.offset(field))
}

func (a *assembler) store(to uintptr, from asm.Register, size asm.Size) {
	a.add(asm.StoreMem(asm.RFP, eventAt+int16(to), from, size))
}

// call calls a map's helper with a field of the event as the key.
func (a *assembler) call(helper asm.BuiltinFunc, m *ebpf.Map, key uintptr) {
	a.add(asm.LoadMapPtr(asm.R1, m.FD()))
	a.point(asm.R2, asm.RFP, int32(eventAt)+int32(key))
	a.add(helper.Call())
}

// requireIn ends the program unless a field of the event is a key of the map.
func (a *assembler) requireIn(m *ebpf.Map, key uintptr) {
	a.call(asm.FnMapLookupElem, m, key)
	a.add(asm.JEq.Imm(asm.R0, 0, done))
}

// offset finds a field, written as "struct.member.member".
func (a *assembler) offset(field string) int32 {
	path := strings.Split(field, ".")
	var within btf.Type = a.structure(path[0])
	var total int32
	for _, name := range path[1:] {
		found, ok := findMember(within, name)
		if !ok {
			a.err = errors.Join(a.err, fmt.Errorf("this kernel has no field %s", field))
			return 0
		}
		within, total = found.Type, total+int32(found.Offset.Bytes())
	}
	return total
}

// structure returns an empty struct for an unknown name. Of several with one
// name, such as a driver's own, the kernel's is taken to be the largest.
func (a *assembler) structure(name string) *btf.Struct {
	largest := &btf.Struct{}
	candidates, _ := a.types.AnyTypesByName(name)
	for _, candidate := range candidates {
		if structure, is := candidate.(*btf.Struct); is && structure.Size > largest.Size {
			largest = structure
		}
	}
	return largest
}

// findMember looks into anonymous structs and unions too, as C does.
func findMember(within btf.Type, name string) (btf.Member, bool) {
	var members []btf.Member
	switch composite := btf.UnderlyingType(within).(type) {
	case *btf.Struct:
		members = composite.Members
	case *btf.Union:
		members = composite.Members
	}
	for _, member := range members {
		if member.Name == name {
			return member, true
		}
		if member.Name != "" {
			continue
		}
		if inner, ok := findMember(member.Type, name); ok {
			inner.Offset += member.Offset
			return inner, true
		}
	}
	return btf.Member{}, false
}
