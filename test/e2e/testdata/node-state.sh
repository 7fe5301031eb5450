# Prints, in a node, all that a fault could change there. It leaves out what
# differs between a pod and its successor, and the rules of Kubernetes itself.

network() {
	name=$1
	shift
	"$@" sh -c '
		nft list tables | grep -vE "^table ip6? (nat|mangle|filter|raw|kube-proxy)$"
		{ iptables-save; iptables-legacy-save; } 2>&1 | grep "^-A" | grep -vE "KUBE-|CNI-"
		tc qdisc show | cut -d" " -f1,2
		echo "tcp_retries2 $(cat /proc/sys/net/ipv4/tcp_retries2)"
	' 2>/dev/null | grep -vx "tcp_retries2 " | sed "s/^/$name: /"
}

network node env
for pod in /var/run/netns/*; do
	network pod nsenter --net="$pod"
done

ps -e -o stat=,comm= | awk '$1 ~ /^[Tt]/ { print "stopped: " $2 }'

# Each container's limit. cgroup v2 has one file for it, and v1 two.
find /sys/fs/cgroup/ -path '*cri-containerd-*' \( -name cpu.max -o -name cpu.cfs_quota_us -o -name cpu.cfs_period_us \) 2>/dev/null |
	while read -r file; do
		value=$(cat "$file" 2>/dev/null) && echo "cgroup: ${file##*/} $value"
	done

ls /run/kubectl-lab/faults 2>/dev/null | sed 's/.*/a fault is in the journal/'
