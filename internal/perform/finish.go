package perform

import "context"

// Finish undoes what outlasts the runs. After an odd number of rolling updates
// that starts one more, which it does not wait for.
func (f *Fault) Finish(ctx context.Context) error {
	_, err := f.scene.Claim.Undo(ctx, f.workloadObject(), rollPath)
	return err
}
