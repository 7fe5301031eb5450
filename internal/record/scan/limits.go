package scan

// The limits on input. Each lies far above what a lab writes, and keeps a
// damaged or hostile file from taking all the time or memory.
const (
	// MaxLineBytes bounds one line, each part of a reference record but its runs, and a stretch of white space.
	MaxLineBytes = 16 << 20
	maxDepth     = 100
	maxRunLines  = 10_000_000
	// MaxRuns and MaxBytes bound one record.
	MaxRuns  = 10_000
	MaxBytes = 16 << 30
	// maxNumber keeps every sum and difference of stamps finite, which JSON needs.
	maxNumber = 1e30

	// Records shrink to between a tenth and a fortieth. Past freeExpansion bytes,
	// data that grows more than maxExpansion times is taken for a compression bomb.
	maxExpansion  = 250
	freeExpansion = 32 << 20
	maxZstdWindow = 128 << 20
)
