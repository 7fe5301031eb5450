// Package inject is the part of the agent that harms its node and makes it whole.
//
// Every fault is a lease. Its undo is in a journal on the node before anything
// changes, and it is undone at its deadline, on an order, when the plugin goes
// silent, when the agent stops, or by the next agent if this one is killed.
//
// # What the network faults look like
//
//   - Peers are addresses as the pod sees them. Traffic with others passes, and so do the kubelet's probes. Loopback, ARP and
//     IPv6 neighbour discovery always pass.
//   - A drop is silent at both ends. A firewall's drop of an outgoing packet is reported to the sender: UDP gets EPERM, and TCP
//     takes the segment for unsent. So the agent turns the packet back through loopback and drops it there, and TCP retransmits
//     as it does on a real network.
//   - A reset reaches only the peer. The pod's own socket stays open until it sends.
//   - The middlebox lets every SYN through, and any packet refreshes its flow. Flows that are older than the fault count as heard
//     at its start. It holds 500,000 flows in a pod.
//   - A delay applies to what the pod sends, so it is added once to each round trip. It uses netem if the kernel has it and the
//     pod's links have no qdisc of their own, and otherwise an NFQUEUE that the agent serves. The evidence says which. Both keep
//     packets in order while the fault lasts. At its end the NFQUEUE releases what it holds at once. Packets in netem wait out
//     their delay, for at most 2 s more before they are dropped, and newer ones overtake them.
//   - Isolation cuts the links named eth* and any with a default route. Traffic within the node goes on, so the kubelet's probes
//     pass and it restarts nothing. The agent keeps observing, and its lines arrive when the node is back. Traffic that an eBPF
//     dataplane forwards past netfilter is not cut.
package inject
