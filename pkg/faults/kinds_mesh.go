package faults

import (
	"fmt"
	"regexp"
)

const mesh = "mesh"

// The parts of a plan that need a service mesh.
const (
	Ztunnel Party = "ztunnel" // an ambient mesh's proxy on every node

	OpDeny              Op = "deny"         // create an AuthorizationPolicy
	OpAwaitPolicy       Op = "await-policy" // the proxies have taken the latest change to it
	OpRestartZtunnel    Op = "restart-ztunnel"
	OpAwaitZtunnel      Op = "await-ztunnel"
	OpReadCertificates  Op = "read-certificates"
	OpCheckCertificates Op = "check-certificates"

	PolicyTaken         Evidence = "policy-taken"
	ZtunnelReplaced     Evidence = "ztunnel-replaced"
	CertificatesRenewed Evidence = "certificates-renewed"
)

var (
	accountSetting = Setting{"account", "the service account to deny, in the clients' namespace (default theirs)",
		func(s *Spec) field { return stringField{&s.Account} }}
	deadlineSetting = Setting{"deadline", "how long a deleted ztunnel serves open connections (default as installed)",
		func(s *Spec) field { return durationField{&s.Deadline} }}
	lifetimeSetting = Setting{"lifetime", "how long ztunnel's certificates are valid",
		func(s *Spec) field { return durationField{&s.Lifetime} }}
)

var accountName = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$`)

var authorizationPolicy = Kind{
	Name: "authorization-policy", Family: mesh,
	Summary: "Deny the clients with an Istio AuthorizationPolicy, and lift it",
	Help: `Creates a DENY policy on the replicas against the clients' service account, and
then deletes it, to show how long each change takes to reach the proxies. With
--account it denies an account that nothing uses, so no request should fail.`,
	Example: `  kubectl lab fault authorization-policy
  kubectl lab fault authorization-policy deploy/shop --account nobody`,
	Settings: []Setting{durationSetting, flapSetting, accountSetting},
	complete: func(spec *Spec) error {
		fill(&spec.Duration, 12*second) // past the longest that istiod holds a change back
		if spec.Account != "" && !accountName.MatchString(spec.Account) {
			return fmt.Errorf("account is %q: a service account's name has lower-case letters, digits, dots and hyphens", spec.Account)
		}
		return nil
	},
	plan: func(Spec, Subject) Plan {
		deny, taken := Step{Op: OpDeny, On: Replicas}, Step{Op: OpAwaitPolicy, On: Replicas, Yields: PolicyTaken}
		return Plan{Inject: []Step{deny, taken}, Heal: []Step{deny.undone(), taken}}
	},
}

var ztunnelRestart = Kind{
	Name: "ztunnel-restart", Family: mesh,
	Summary: "Restart an ambient mesh's proxy on every node",
	Help: `Deletes every ztunnel pod, as an upgrade of Istio does. The new pods take new
connections, and the old ones cut theirs at a deadline or when they are killed.
--deadline changes ztunnel's DaemonSet before the first run, and after the last.`,
	Example: `  kubectl lab fault ztunnel-restart
  kubectl lab fault ztunnel-restart deploy/shop --connections 1 --deadline 5s`,
	Settings: []Setting{deadlineSetting},
	plan: func(Spec, Subject) Plan {
		return Plan{Inject: []Step{{Op: OpRestartZtunnel, On: Ztunnel}, {Op: OpAwaitZtunnel, On: Ztunnel, Yields: ZtunnelReplaced}}}
	},
}

// shortestLifetime keeps ztunnel from renewing without a pause. It renews at half
// of a certificate's validity, which istiod dates back by two minutes.
const shortestLifetime = 180 * second

var certificateExpiry = Kind{
	Name: "certificate-expiry", Family: mesh,
	Summary: "Keep connections busy until their ambient mesh certificates have expired",
	Help: `Gives ztunnel short-lived certificates and sends requests for longer than they
last, to show whether a kept connection outlives the one that it began with. It
changes ztunnel's DaemonSet before the first run, and after the last.`,
	Example: `  kubectl lab fault certificate-expiry
  kubectl lab fault certificate-expiry deploy/shop --connections 1 --lifetime 10m`,
	Settings: []Setting{durationSetting, flapSetting, lifetimeSetting},
	complete: func(spec *Spec) error {
		fill(&spec.Lifetime, shortestLifetime)
		fill(&spec.Duration, min(spec.Lifetime+10*second, longest))
		switch {
		case spec.Lifetime < shortestLifetime:
			return fmt.Errorf("lifetime is %s: with less than %s, ztunnel does little but renew", spec.Lifetime, shortestLifetime)
		case spec.Duration <= spec.Lifetime:
			return fmt.Errorf("duration is %s, in which no certificate need expire: make it longer than the lifetime of %s", spec.Duration, spec.Lifetime)
		}
		return nil
	},
	plan: func(Spec, Subject) Plan {
		return Plan{Inject: []Step{{Op: OpReadCertificates, On: Ztunnel}}, Heal: []Step{{Op: OpCheckCertificates, On: Ztunnel, Yields: CertificatesRenewed}}}
	},
}
