package refusal

// Remedy is a way on whose wording depends on the front: a field of the spec, a flag or an option.
type Remedy int

// The remedies.
const (
	// TakeField ends a conflict with another field manager.
	TakeField Remedy = iota + 1
	// IgnoreField is a format for the pointer to a field. It continues a sentence on how to avoid a recreate.
	IgnoreField
	AllowRecreate
	RetryRestored
	// UseOtherAccount ends a lock-out.
	UseOtherAccount
	// LeaveToOwner is for an object that a ForceSync owns.
	LeaveToOwner
	SplitSet
	KeepClaims
	GrowClaims
	// CreateTarget is for a patch of what is not there.
	CreateTarget
)

// Remedies are a front's sentences. It may leave some out.
type Remedies map[Remedy]string

// With adds a remedy to a refusal.
func (e *Error) With(remedy Remedy) *Error { return &Error{e.Reason, e.Message, remedy} }

// After returns a cause with the sentence for remedy, if there is one.
func (r Remedies) After(cause string, remedy Remedy) string {
	if cause == "" || r[remedy] == "" {
		return cause
	}
	return cause + " " + r[remedy]
}
