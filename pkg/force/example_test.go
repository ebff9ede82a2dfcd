package force_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/pkg/force"
)

// settings is immutable, so a new value needs a recreate.
func settings(name, value string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Immutable: new(true), Data: map[string]string{"colour": value}}
}

func Example() {
	ctx := context.Background()
	c, err := force.New(restConfig, force.WithFieldManager("my-operator"))
	if err != nil {
		panic(err)
	}
	for _, colour := range []string{"red", "blue", "blue"} {
		result, err := c.Apply(settings("theme", colour)).Force().Do(ctx)
		if err != nil {
			panic(err)
		}
		fmt.Println(colour, result.Objects[0].Action)
	}
	// Output:
	// red Create
	// blue Recreate
	// blue None
}

func ExampleRequest_Plan() {
	ctx, c := context.Background(), clientWith(settings("planned", "red"))

	changes, err := c.Apply(settings("planned", "blue")).Force().Plan(ctx)
	if err != nil {
		panic(err)
	}
	fmt.Println(changes[0].Action, changes[0].Ref, changes[0].Fields)
	// Output: Recreate ConfigMap default/planned [data.colour]
}

// A controller returns RequeueAfter from its Reconcile, in place of this loop.
func ExampleRequest_Step() {
	ctx, c := context.Background(), clientWith(settings("stepped", "red"))

	for {
		result, err := c.Apply(settings("stepped", "blue")).Force().Step(ctx)
		if err != nil {
			panic(err)
		}
		if result.Done {
			fmt.Println(result.Objects[0].Live.Object["data"])
			return
		}
		time.Sleep(result.RequeueAfter)
	}
	// Output: map[colour:blue]
}

func ExampleClient_Patch() {
	ctx, c := context.Background(), clientWith(settings("patched", "red"))
	patch := c.Patch(settings("patched", ""), types.MergePatchType, []byte(`{"data": {"colour": "blue"}}`))

	_, err := patch.Do(ctx)
	if refused, ok := errors.AsType[*force.RefusedError](err); ok {
		fmt.Println(refused.Reason)
	}
	result, err := patch.Force().Do(ctx)
	fmt.Println(result.Objects[0].Action, err)
	// Output:
	// ForceNotAllowed
	// Recreate <nil>
}

// To recreate a claim loses its data, so Force is not enough.
func ExampleRequest_Approve() {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "scratch"}, Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}}
	ctx, c := context.Background(), clientWith(claim)
	claim.Spec.AccessModes[0] = corev1.ReadWriteMany
	request := c.Apply(claim).Force()

	_, err := request.Do(ctx)
	if held, ok := errors.AsType[*force.HeldError](err); ok {
		fmt.Println(held.Reason)
		// Somebody reads held.Error(), and agrees.
		result, err := request.Approve(held.ApprovalIDs()...).Do(ctx)
		fmt.Println(result.Objects[0].Action, err)
	}
	// Output:
	// AwaitingApproval
	// Recreate <nil>
}
