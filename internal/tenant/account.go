package tenant

import (
	"context"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
)

// Account is a ServiceAccount. The zero value stands for a user who is not impersonated.
type Account struct {
	Namespace string
	Name      string
}

// User is the name under which the API server knows the account.
func (a Account) User() string { return "system:serviceaccount:" + a.Namespace + ":" + a.Name }

func (a Account) String() string {
	if a == (Account{}) {
		return "the current user"
	}
	return "ServiceAccount " + a.Namespace + "/" + a.Name
}

// Actor is somebody whom bindings can name. The zero value is nobody.
type Actor struct {
	// Account is set if the user is a ServiceAccount.
	Account Account
	User    string
	Groups  []string
}

// Actor returns the account with the groups that the API server gives it.
func (a Account) Actor() Actor {
	if a == (Account{}) {
		return Actor{}
	}
	return Actor{a, a.User(), []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + a.Namespace}}
}

func (a Actor) String() string {
	if a.Account == (Account{}) {
		return "the user " + a.User
	}
	return a.Account.String()
}

// WhoAmI asks the server as whom the client acts.
func (c *Client) WhoAmI(ctx context.Context) (Actor, error) {
	review := &authenticationv1.SelfSubjectReview{}
	err := Review(ctx, c, Ref{APIVersion: "authentication.k8s.io/v1", Kind: "SelfSubjectReview"}, review)
	actor := Actor{User: review.Status.UserInfo.Username, Groups: review.Status.UserInfo.Groups}
	if account, isAccount := strings.CutPrefix(actor.User, "system:serviceaccount:"); isAccount {
		actor.Account.Namespace, actor.Account.Name, _ = strings.Cut(account, ":")
	}
	return actor, err
}
