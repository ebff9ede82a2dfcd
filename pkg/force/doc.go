// Package force changes Kubernetes objects, and recreates those whose change cannot be made in place.
// It needs no CRD and no operator.
//
//	c, err := force.New(restConfig, force.WithFieldManager("my-operator"))
//	result, err := c.Apply(statefulSet).Force().Do(ctx)
//
// A request starts with [Client.Apply], [Client.Create], [Client.Replace] or [Client.Patch]. Without
// [Request.Force], nothing is ever deleted. With it, an object is deleted only if the API server
// refuses the change however it is written, and only after dry runs have shown that the delete, the
// create and the new Pods will be accepted. A workload's Pods, a StatefulSet's claims and a Service's
// addresses outlast the recreate wherever Kubernetes allows. What would be lost for good, such as the
// data of a claim, needs [Request.Approve].
//
// A request ends with one of three calls:
//
//   - [Request.Do] blocks until the work is done.
//   - [Request.Step] never waits, and is for a controller's Reconcile.
//   - [Request.Plan] writes nothing, and says what the others would do.
//
// Before a delete, the old object and the new one are saved in a journal: Secrets in the object's
// namespace. If the process dies, the same request in another one finishes the replacement. If the
// create is refused after all, the old definition is put back. So a caller that uses Force needs the
// rights get, list, create, patch and delete on Secrets, beside those on its objects.
//
// A change that is refused or held comes back as a [*RefusedError] or a [*HeldError].
package force
