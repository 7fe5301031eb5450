package record

import (
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

func TestCommand(t *testing.T) {
	api := Subject{Namespace: "shop", Workload: "deploy/api", Service: "api", Port: 8000}
	front := Subject{Namespace: "shop", Workload: "deploy/front", Service: "front", Port: 80}
	dns := Subject{Namespace: "kube-system", Workload: "deploy/coredns", Service: "kube-dns"}
	copied := Subject{Namespace: "shop", Workload: "deploy/api-before-x7k2", Selector: map[string]string{CopyLabel: "api-before-x7k2"}}
	for _, c := range []struct {
		subject, on Subject
		change      func(*cell.Workload, *cell.Clients)
		want        string
	}{
		{api, api, func(w *cell.Workload, c *cell.Clients) {
			w.Via, c.Method, c.Path, c.Headers, c.Body, c.Rate = "svc/front", "POST", "/orders", []string{"Authorization: Bearer x"}, "{}", 20
		}, "deploy/api -n shop --via svc/front --method POST --path /orders --rate 20 # add your -H for Authorization, --body, which the record does not keep"},
		{api, api, func(_ *cell.Workload, c *cell.Clients) { c.Path = "/a?token=x" }, "deploy/api -n shop # add your --path, which the record does not keep"},
		{api, api, func(_ *cell.Workload, c *cell.Clients) { c.Path = "/a';reboot" }, `deploy/api -n shop --path '/a'"'"';reboot'`},
		{api, api, func(_ *cell.Workload, c *cell.Clients) { c.Path = "/a\nreboot" }, "deploy/api -n shop # add your --path, which the record does not keep"},
		{api, api, func(_ *cell.Workload, c *cell.Clients) { c.DNS = true }, "deploy/api -n shop # its clients cannot pick pods for themselves, as yours did"},
		{copied, copied, func(w *cell.Workload, _ *cell.Clients) { w.Service, w.Port = "api-before-x7k2", "8000" }, "deploy/api -n shop --port 8000"},
		{front, api, func(w *cell.Workload, _ *cell.Clients) { w.Container = "nginx" }, "deploy/api -n shop --via svc/front:80"},
		{api, front, func(w *cell.Workload, _ *cell.Clients) { w.Via = "svc/front" }, "deploy/front -n shop"},
		{api, dns, func(w *cell.Workload, _ *cell.Clients) { w.Via = "ingress/web" }, "deploy/coredns -n kube-system --via ingress/shop/web"},
		{Subject{Workload: "deploy/$(reboot)"}, Subject{Workload: "deploy/$(reboot)"}, func(*cell.Workload, *cell.Clients) {}, "TYPE/NAME"},
	} {
		tested := cell.New("api-before")
		tested.Spec.Workload = &cell.Workload{}
		c.change(tested.Spec.Workload, &tested.Spec.Clients)
		header := Header{Cell: Redact(tested), Subject: c.subject}
		if got := header.Command("tune", c.on); got != "kubectl lab tune "+c.want {
			t.Errorf("got  %s\nwant kubectl lab tune %s", got, c.want)
		}
	}
}
