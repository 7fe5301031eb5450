package servers

import (
	"strings"
	"testing"
)

func TestAServerIsToldOnlyWhereItIsPlain(t *testing.T) {
	shell := func(script string) []string { return []string{"/bin/sh", "-c", script} }
	for _, c := range []struct {
		Container
		want Name
	}{
		{Container{Image: "nginx:1.29"}, Nginx},
		{Container{Image: "docker.io/nginxinc/nginx-unprivileged@sha256:00"}, Nginx},
		{Container{Image: "haproxy", Args: []string{"-f", "/etc/haproxy.cfg"}}, HAProxy},
		{Container{Image: "php:8.4-fpm-alpine"}, PHPFPM},
		{Container{Image: "shop", Command: []string{"/usr/sbin/php-fpm8.4"}}, PHPFPM},
		{Container{Image: "shop", Command: shell("./migrate && exec gunicorn -k uvicorn.workers.UvicornWorker app:app")}, Gunicorn},
		{Container{Image: "shop", Command: []string{"python3", "-m", "uvicorn", "app:app"}}, Uvicorn},
		{Container{Image: "shop", Args: []string{"bundle", "exec", "puma"}}, Puma},
		{Container{Image: "shop", Command: []string{"tini", "--", "node", "server.js"}}, Node},
		{Container{Image: "shop", Env: []string{"SPRING_PROFILES_ACTIVE"}}, SpringBoot},

		{Container{Image: "shop"}, ""},
		{Container{Image: "nginx/nginx-prometheus-exporter"}, ""},
		{Container{Image: "nginx", Command: []string{"sleep", "infinity"}}, ""},
		{Container{Image: "shop", Command: []string{"java", "-jar", "shop.jar"}}, ""},
		{Container{Image: "shop", Command: []string{"/shop", "--upstream", "nginx"}}, ""},
		{Container{Image: "shop", Command: shell("php-fpm & nginx")}, ""},
	} {
		if got := Of(c.Container); got != c.want {
			t.Errorf("%+v: got %q, want %q", c.Container, got, c.want)
		}
	}
}

func TestAStoreIsToldFromItsTools(t *testing.T) {
	for want, containers := range map[bool][]Container{
		true:  {{Image: "bitnami/postgresql:17"}, {Image: "amazon/dynamodb-local"}, {Image: "base", Command: []string{"/bin/redis-server"}}, {Image: "base", Ports: []int32{3306}}},
		false: {{Image: "redis.example/shop"}, {Image: "redis_exporter"}, {Image: "pgbouncer", Ports: []int32{5432}}, {Image: "feedback"}},
	} {
		for _, c := range containers {
			if IsStore(c) != want {
				t.Errorf("%+v: want %t", c, want)
			}
		}
	}
}

func TestAdviceNamesTheSignalOnlyIfItWasTheWrongOne(t *testing.T) {
	for _, c := range []struct{ got, has, lacks string }{
		{Nginx.Draining("SIGTERM"), "STOPSIGNAL SIGQUIT", "worker_shutdown_timeout"},
		{Nginx.Draining("SIGQUIT"), "worker_shutdown_timeout", "STOPSIGNAL"},
		{PHPFPM.Draining("SIGTERM"), "STOPSIGNAL SIGQUIT; and set process_control_timeout", "%!"},
		{Gunicorn.Draining(""), "--graceful-timeout", "STOPSIGNAL"},
	} {
		if !strings.Contains(c.got, c.has) || strings.Contains(c.got, c.lacks) {
			t.Errorf("got %q, want %q and no %q", c.got, c.has, c.lacks)
		}
	}
	other := Name("\x1b[2J") // a record's text is not to be trusted
	if said := other.Draining("SIGTERM") + other.Unsignalled() + other.Kept() + other.Idle() + other.WarmUp(); said != "" {
		t.Errorf("of a server that is not known: %q", said)
	}
}
