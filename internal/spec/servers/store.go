package servers

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	// storeName matches programs that keep data of their own, and toolName those that only work with one.
	storeName = regexp.MustCompile(`(^|[-_])(postgres(ql)?|postgis|pgvector|timescaledb|spilo|mysqld?|mariadbd?|percona|mssql|oracle|mongod?b?|` +
		`redis|valkey|keydb|dragonfly(db)?|memcached|cassandra|scylla|couch(db|base)|cockroach(db)?|clickhouse|influx(db|d)|neo4j|rethinkdb|` +
		`elasticsearch|opensearch|solr|meilisearch|typesense|qdrant|etcd|zookeeper|consul|vault|kafka|redpanda|rabbitmq|activemq|nats|` +
		`mosquitto|minio|prometheus|grafana|loki|jenkins|gitea|azurite|localstack|[a-z]*db|database)($|[-_\d])`)
	toolName = regexp.MustCompile(`envoy|bouncer|exporter|operator|adapter|proxy|router|client|admin|commander|express|dashboard|injector|agent|connect|[-_](ui|api|cli|web)$`)
	// storePorts are those of PostgreSQL, MySQL, SQL Server, Oracle, MongoDB, Redis, memcached, Cassandra and RabbitMQ.
	storePorts = []int32{5432, 3306, 1433, 1521, 27017, 6379, 11211, 9042, 5672}
)

// Program is the last part of an image's name, with no tag.
func Program(image string) string {
	name, _, _ := strings.Cut(image, "@")
	name, _, _ = strings.Cut(path.Base(name), ":")
	return name
}

// IsStorePort reports whether a port is the usual one of a database, a cache or a broker.
func IsStorePort(port int32) bool { return slices.Contains(storePorts, port) }

// IsStore reports whether a container looks like a database, a cache or a broker, whose replicas would each keep their own data.
func IsStore(c Container) bool {
	if toolName.MatchString(Program(c.Image)) {
		return false
	}
	return storeName.MatchString(Program(c.Image)) || len(c.Command) > 0 && storeName.MatchString(path.Base(c.Command[0])) ||
		slices.ContainsFunc(c.Ports, IsStorePort)
}
