package counters

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/ti-mo/conntrack"
)

// dropNames lists the counters that mean a lost packet or connection, as nstat names them.
var dropNames = map[string]bool{
	"IpOutNoRoutes": true, "IpInDiscards": true, "IpOutDiscards": true, "IpExtInNoRoutes": true,
	"IcmpOutRateLimitGlobal": true, "IcmpOutRateLimitHost": true, "UdpRcvbufErrors": true,
	"TcpExtListenOverflows": true, "TcpExtListenDrops": true, "TcpExtTCPBacklogDrop": true,
	"TcpExtTCPReqQFullDrop": true, "TcpExtTCPReqQFullDoCookies": true, "TcpExtTCPRcvQDrop": true,
	"TcpExtTCPZeroWindowDrop": true, "TcpExtTCPTimeWaitOverflow": true, "TcpExtIPReversePathFilter": true,
}

// counts holds counters by name. One that could not be read is absent.
type counts map[string]uint64

// advance takes in a later reading and returns by how much each counter grew.
func (c counts) advance(now counts) counts {
	grown := counts{}
	for name, value := range now {
		if before, known := c[name]; known && value > before {
			grown[name] = value - before
		}
		c[name] = value
	}
	return grown
}

// networkDrops reads the counters of a process's network namespace. It does
// without procfs, which knows only some of them.
func networkDrops(pid int) counts {
	drops := counts{}
	for _, file := range []string{"snmp", "netstat"} {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/%s", pid, file)) // the process may have ended
		rows := strings.Split(string(text), "\n")
		// Rows come in pairs, of names and of values, which both begin with "Group:".
		for ; len(rows) >= 2; rows = rows[2:] {
			names, values := strings.Fields(rows[0]), strings.Fields(rows[1])
			for i := 1; i < min(len(names), len(values)); i++ {
				if name := strings.TrimSuffix(names[0], ":") + names[i]; dropNames[name] {
					drops[name], _ = strconv.ParseUint(values[i], 10, 64)
				}
			}
		}
	}
	return drops
}

func conntrackDrops() counts {
	table, err := conntrack.Dial(nil)
	if err != nil {
		return nil
	}
	defer table.Close()
	perCPU, _ := table.Stats() // flows.Available gives the reason
	drops := counts{}
	for _, cpu := range perCPU {
		drops["ConntrackInvalid"] += uint64(cpu.Invalid)
		drops["ConntrackInsertFailed"] += uint64(cpu.InsertFailed)
		drops["ConntrackDrop"] += uint64(cpu.Drop)
		drops["ConntrackEarlyDrop"] += uint64(cpu.EarlyDrop)
	}
	return drops
}
