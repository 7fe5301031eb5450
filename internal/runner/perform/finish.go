package perform

import "context"

// Finish undoes what outlasts the runs. After an odd number of rolling updates
// that starts one more, which it reports and does not wait for.
func (f *Fault) Finish(ctx context.Context) (rolling bool, err error) {
	if f.autoscaler != nil {
		return false, f.removeAutoscaler(ctx)
	}
	return f.scene.Claim.Undo(ctx, f.workloadObject(), rollPath)
}
