resources: [../../base]
namePrefix: dev-
patches: [{path: one.yaml}]
