resources: [../../base]
namespace: prod
replicas: [{name: shop, count: 4}]
