// Package observe carries out the agent's orders to observe its node. The
// sources themselves are the packages rules, flows, calls, proxies, kernel and counters.
//
// # Rules
//
//   - In iptables mode one sync makes two commits. The stamp is that of the commit which changed this Service's backends.
//   - The clock is read inside the commit, just after the new rules took effect. A busy machine delays the line but not its
//     stamp.
//   - If the agent misses commits because its socket overflowed, it reads the table again, and prev and t span the gap.
//   - Rules that cannot be read or understood give rules-fail, never an empty b. The next good reading gives a rules line even if
//     nothing changed.
//   - Only the Service's cluster IP and TCP port are followed, for IPv4 or IPv6.
//
// # Connections
//
// conn, stalled and stale cover the connections to the Service that began while it was observed.
//
// A stale entry matters in two ways. An ESTABLISHED one is a kept connection that still uses a departed pod. A SYN_SENT one sends
// any later connection from the same client port to that pod, for two minutes, so the lab deletes the unanswered SYN_SENT entries
// of every Service before the control, before each run and at the end. That includes those between your workload and its
// dependency. TIME_WAIT entries pin nothing and are left out. Each entry is reported once.
//
// A connection that reuses an entry, or that no rule sends to a backend, has no conn line.
//
// # Signals, exits and listeners
//
//   - The first process is the one that the runtime started and signals. Signals that it passes on to its children are not shown.
//   - ignored means that the kernel discarded the signal. That is the fate of a SIGTERM to a PID 1 with no handler.
//     A runtime may catch it and raise it again, which gives a second line that is ignored.
//   - Left out are SIGCHLD, SIGURG, SIGIO, timer signals, and signals to a single thread other than SIGKILL and SIGTERM.
//   - A container is followed from when its pod's status names it. One that ends sooner gives no line.
//   - A port that opened before then still gets its true stamp. If it opened before the agent started, the line has found, and
//     the stamp says when the agent found it.
//   - Containers share their pod's ports, so kernel.listen names no container. Pods with hostNetwork have only signals and exits.
//   - The reset that refuses a connection is shown on Linux 6.10 and later.
package observe
