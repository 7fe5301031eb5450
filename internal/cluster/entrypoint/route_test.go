package entrypoint

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

func service(name, more, spec string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {namespace: edge, name: %s, %s}, spec: {clusterIP: 10.0.0.%d,
  ports: [{name: web, port: 80}, {name: https, port: 8443}], %s}}`, name, more, len(name), spec)
}

func ingress(spec, status string) string {
	return `{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {namespace: prod, name: shop}, spec: {` + spec + `}, status: {` + status + `}}`
}

func rules(hostsAndPaths ...string) string {
	var all []string
	for pair := range slices.Chunk(hostsAndPaths, 2) {
		all = append(all, fmt.Sprintf(`{host: %q, http: {paths: [{path: %q, backend: {service: {name: shop, port: {name: http}}}}]}}`, pair[0], pair[1]))
	}
	return "rules: [" + strings.Join(all, ", ") + "]"
}

const (
	class = `{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: inner, labels: {app.kubernetes.io/name: inner}}}`
	front = `{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {namespace: edge, name: front}, spec: {listeners: [
  {name: other, port: 80, protocol: HTTP, hostname: other.test}, {name: secure, port: 8443, protocol: HTTPS, hostname: "*.shop.test"}]}}`
	toFront = `{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {namespace: edge, name: shop}, spec: {parentRefs: [{name: front, sectionName: secure}],
  rules: [{matches: [{path: {value: /cart}}], backendRefs: [{namespace: prod, name: shop, port: 80}]}]}}`
)

func finder(t *testing.T, manifests ...string) Finder {
	t.Helper()
	var typed []runtime.Object
	objects := dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(),
		map[schema.GroupVersionResource]string{gatewayAPI.WithResource("httproutes"): "HTTPRouteList"})
	for _, text := range manifests {
		data, _ := yaml.YAMLToJSON([]byte(text))
		object, _, err := scheme.Codecs.UniversalDeserializer().Decode(data, nil, nil)
		if custom := new(unstructured.Unstructured); runtime.IsNotRegisteredError(err) && custom.UnmarshalJSON(data) == nil {
			object, err = nil, objects.Tracker().Create(gatewayAPI.WithResource(strings.ToLower(custom.GetKind())+"s"), custom, custom.GetNamespace())
		}
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if object != nil {
			typed = append(typed, object)
		}
	}
	w := &workload.Workload{Service: new(corev1.Service), Port: corev1.ServicePort{Name: "http", Port: 80}}
	w.Kind, w.Namespace, w.Name, w.Service.Name, w.Template.Labels = workload.Deployment, "prod", "shop", "shop", map[string]string{"app": "shop"}
	return Finder{Client: fake.NewClientset(typed...), Dynamic: objects, Workload: w}
}

func TestResolve(t *testing.T) {
	exposed, plain, shop := service("outer", "", "type: LoadBalancer"), service("api", "", ""), ingress(rules("shop.test", "/"), "")
	own := strings.Replace(service("shop", "", "type: NodePort, selector: {app: shop}"), "edge", "prod", 1)
	for name, c := range map[string]struct {
		via, path, header string
		objects           []string
		want              string
	}{
		"the one exposed Service": {objects: []string{shop, exposed, plain, own}, want: "outer:80 http://shop.test/"},
		"the published address": {
			objects: []string{ingress(rules("shop.test", "/"), "loadBalancer: {ingress: [{ip: 10.0.0.3}]}"), exposed, plain}, want: "api:80",
		},
		"the class's labels": {
			objects: []string{ingress("ingressClassName: inner, "+rules("", "/"), ""), class, exposed, service("in", "labels: {app.kubernetes.io/name: inner}", "")},
			want:    "in:80 http:///",
		},
		"TLS and a wildcard": {
			objects: []string{ingress(`tls: [{hosts: ["*.test"]}], `+rules("*.test", "/api"), ""), exposed}, want: "outer:8443 https://kubectl-lab.test/api",
		},
		"a pattern is no path": {objects: []string{ingress(rules("shop.test", "/api(/|$)"), ""), exposed}, want: "http://shop.test/ "},
		"the user's path":      {path: "/b/1", objects: []string{ingress(rules("a.test", "/a", "b.test", "/b"), ""), exposed}, want: "http://b.test/b/1"},
		"the user's Host":      {header: "host: b.test", objects: []string{ingress(rules("a.test", "/", "b.test", "/b"), ""), exposed}, want: "http://b.test/b"},
		"no controller":        {objects: []string{shop, plain}, want: "install a controller"},
		"two controllers":      {objects: []string{shop, exposed, service("b", "", "type: NodePort")}, want: "any of svc/edge/b, svc/edge/outer"},
		"another Service's":    {objects: []string{strings.Replace(shop, "{name: http}", "{number: 81}", 1), exposed}, want: "no rule for svc/shop port 80"},
		"no such Ingress":      {want: `"shop" not found`},
		"a Service":            {via: "svc/edge/api", objects: []string{plain}, want: "api:80"},
		"a Service's port":     {via: "service/edge/api:https", objects: []string{plain}, want: "api:8443"},
		"a wrong port":         {via: "svc/edge/api:1", objects: []string{plain}, want: "one of its ports (80, 8443)"},
		"the workload's own":   {via: "svc/shop", objects: []string{own}, want: "own=true"},
		"a tier before it":     {objects: []string{strings.Replace(shop, "{name: shop, port", "{name: front, port", 1), exposed}, want: "outer:80 http://shop.test/ named=false"},
		"its own rule first": {
			objects: []string{strings.Replace(ingress(rules("a.test", "/", "b.test", "/b"), ""), "{name: shop, port", "{name: front, port", 1), exposed}, want: "http://b.test/b named=true",
		},
		"a port on an Ingress":  {via: "ingress/shop:80", want: "is not ingress/NAME"},
		"a listener's Host":     {via: "httproute/edge/shop", objects: []string{toFront, front, exposed}, want: "outer:8443 https://kubectl-lab.shop.test/cart"},
		"a gateway's own label": {via: "httproute/edge/shop", objects: []string{toFront, front, exposed, service("gw", "labels: {gateway.networking.k8s.io/gateway-name: front}", "")}, want: "gw:8443"},
		"no listener":           {via: "httproute/edge/shop", objects: []string{strings.Replace(toFront, "secure", "gone", 1), front}, want: "no HTTP or HTTPS listener"},
	} {
		t.Run(name, func(t *testing.T) {
			clients := cell.DefaultClients()
			if clients.Headers = []string{c.header}; c.path != "" {
				clients.Path = c.path
			}
			if c.via == "" {
				c.via = "ingress/shop"
			}
			r, err := finder(t, c.objects...).Resolve(t.Context(), c.via, clients)
			got := fmt.Sprint(err)
			if err == nil {
				got = fmt.Sprintf("%s:%d %s://%s%s named=%t own=%t", r.Proxy.Name, r.Port, map[bool]string{false: "http", true: "https"}[r.TLS], r.Host, r.Path, r.Named, r.Own)
			}
			if !strings.Contains(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestBypassedNamesOnlyTheWorkloadsRoutes(t *testing.T) {
	shop := ingress(rules("shop.test", "/"), "")
	got := finder(t, shop, strings.ReplaceAll(shop, "shop", "other"), toFront).Bypassed(t.Context())
	if want := []string{"ingress/shop", "httproute/edge/shop"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnEntryAloneLeadsToItsFirstWorkload(t *testing.T) {
	var objects []string
	for _, name := range []string{"shop", "admin"} {
		objects = append(objects, strings.Replace(service(name, "", "selector: {app: "+name+"}"), "edge", "prod", 1),
			fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: prod, name: %s}, spec: {template: {metadata: {labels: {app: %[1]s}}}}}`, name))
	}
	f := finder(t, append(objects, toFront, service("bare", "", ""), ingress(`rules: [{http: {paths: [{path: /, backend: {service: {name: shop, port: {name: web}}}},
  {path: /admin, backend: {service: {name: admin, port: {number: 80}}}}]}}]`, ""))...)
	for _, c := range []struct{ namespace, via, path, want string }{
		{"prod", "svc/shop", "/", "prod deploy/shop shop:80 via svc/shop"},
		{"other", "svc/prod/shop:https", "/", "prod deploy/shop shop:8443 via svc/prod/shop:https"},
		{"prod", "ingress/shop", "/cart", "prod deploy/shop shop:web via ingress/shop"},
		{"prod", "ingress/shop", "/admin/users", "prod deploy/admin admin:80 via ingress/shop"},
		{"edge", "httproute/shop", "/", "prod deploy/shop shop:80 via httproute/edge/shop"},
		{"edge", "svc/bare", "/", "cannot go via svc/bare: svc/bare selects the pods of no"},
	} {
		w, err := f.First(t.Context(), cell.Workload{Namespace: c.namespace, Via: c.via}, cell.Clients{Path: c.path})
		got := fmt.Sprintf("%s %s %s:%s via %s", w.Namespace, w.Ref, w.Service, w.Port, w.Via)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s%s: got %s, want %s", c.via, c.path, got, c.want)
		}
	}
}
