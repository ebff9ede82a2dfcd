package plugin

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/manifest"
)

// maxInlineBytes leaves room for the status in the same object, and for the copy that a
// client-side apply keeps in an annotation.
const maxInlineBytes = 128 << 10

func (p *plugin) wrapCommand() *cobra.Command {
	var input files
	var spec v1alpha1.ForceSyncSpec
	var secrets secretOptions
	var specPaths []string
	var hooks hookMode
	command := &cobra.Command{
		Use:               "wrap NAME -f FILE|DIR|-",
		Short:             "Turn plain manifests into a ForceSync",
		Long:              wrapHelp,
		Example:           "  helm template app ./chart --dry-run=server --take-ownership | kubectl forcesync wrap app -f - | kubectl apply --server-side -f -",
		Args:              needsName(cobra.ExactArgs(1)),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			if len(content.IsDNS1123Subdomain(args[0])) > 0 || len(content.IsLabelValue(args[0])) > 0 {
				return fmt.Errorf("%q cannot be the name: use up to 63 lower-case letters, digits, dashes and dots", args[0])
			}
			fields, err := p.readSpec(specPaths, input, command.Flags(), &spec)
			if err != nil {
				return err
			}
			objects, err := p.readFiles(input, hooks)
			if err != nil {
				return err
			}
			sync := &v1alpha1.ForceSync{ObjectMeta: metav1.ObjectMeta{Name: args[0], Namespace: *p.connection.Namespace}, Spec: spec}
			sources, err := wrap(sync, objects, secrets)
			if err != nil {
				return err
			}
			merged, err := withSpec(sync, fields)
			if err != nil {
				return err
			}
			// Until the ForceSync follows with the sources' digests, the operator waits and never syncs half of a release.
			return p.encodeAll(append(sources, merged))
		},
	}
	input.addFlags(command)
	command.Flags().StringArrayVar(&specPaths, "spec", nil, "A `file` with more fields of the spec, written without the spec: line")
	command.Flags().StringVar(&spec.ServiceAccountName, "service-account", "", "The account that the operator acts as (default forcesync)")
	command.Flags().BoolVar(&spec.Prune, "prune", false, "Delete objects that leave the manifests")
	command.Flags().BoolVar(&secrets.overwrite, "overwrite-secrets", false, "Let new values replace those of a chart's Secrets without an approval")
	command.Flags().StringVar(&secrets.salt, "salt", "", "A secret text to put in Secret sources in place of a random one, for output that must not change. Make it long and random")
	choiceFlag(command, &spec.DeletionPolicy, "deletion-policy", "What deleting the ForceSync does to its objects", v1alpha1.DeletionPolicyRetain, v1alpha1.DeletionPolicyDelete)
	choiceFlag(command, &spec.Force.Approval, "approval", "Whether a recreate or a prune waits for a person", v1alpha1.ApprovalAutomatic, v1alpha1.ApprovalManual)
	choiceFlag(command, &hooks, "hooks", "Take only the Helm hooks that can run as under Helm, or sync all like other objects", hooksAsHelm, hooksOrdinary)
	policyFlag(command, &spec.Force.Policy)
	return command
}

func policyFlag(command *cobra.Command, policy *v1alpha1.ForcePolicy) {
	choiceFlag(command, policy, "policy", "When an object is recreated", v1alpha1.ForceIfImmutable, v1alpha1.ForceNever, v1alpha1.ForceOnChange)
}

type secretOptions struct {
	overwrite bool
	salt      string
}

// wrap puts the objects into sync, or into the sources that it returns.
func wrap(sync *v1alpha1.ForceSync, objects []manifest.Object, options secretOptions) ([]runtime.Object, error) {
	if err := checkDistinct(objects, sync.Namespace); err != nil {
		return nil, err
	}
	secrets, others, err := encodeObjects(objects, options.overwrite)
	if err != nil {
		return nil, err
	}
	var plain []encoded
	inline := len(join(others)) <= maxInlineBytes
	for _, one := range others {
		switch {
		case inline:
			sync.Spec.Manifests = append(sync.Spec.Manifests, runtime.RawExtension{Raw: one.json})
		case one.custom:
			// The role view reads every ConfigMap, and most custom resources are not meant for it.
			secrets = append(secrets, one)
		default:
			plain = append(plain, one)
		}
	}
	configMaps, err := addSources(sync, "ConfigMap", plain, nil)
	if err != nil {
		return nil, err
	}
	salt, err := salted(options.salt)
	if err != nil {
		return nil, err
	}
	secretSources, err := addSources(sync, "Secret", secrets, salt)
	if err != nil {
		return nil, err
	}
	sync.SetGroupVersionKind(forceSyncKind)
	return append(configMaps, secretSources...), nil
}

func encodeObjects(objects []manifest.Object, overwriteSecrets bool) (secrets, others []encoded, err error) {
	for _, object := range objects {
		// A Secret with a mistyped kind or version is refused later, but must not be shown meanwhile.
		isSecret := strings.EqualFold(strings.TrimSpace(object.GetKind()), "Secret")
		fromChart := object.Options.FromChart || object.Rendered || object.GetLabels()["app.kubernetes.io/managed-by"] == "Helm"
		object.Options.FromChart = isSecret && fromChart && !overwriteSecrets
		text, err := object.Annotated().MarshalJSON()
		if err != nil {
			return nil, nil, err
		}
		if one := (encoded{origin: object.Origin, json: text, custom: kinds.IsCustom(object.Unstructured)}); isSecret {
			secrets = append(secrets, one)
		} else {
			others = append(others, one)
		}
	}
	return secrets, others, nil
}

// checkDistinct finds the duplicates that show without asking a cluster for each kind's scope.
func checkDistinct(objects []manifest.Object, namespace string) error {
	type identity struct {
		kind            schema.GroupKind
		namespace, name string
	}
	origins := map[identity]string{}
	for _, object := range objects {
		id := identity{object.GroupVersionKind().GroupKind(), cmp.Or(object.GetNamespace(), namespace), object.GetName()}
		if first, seen := origins[id]; seen {
			return fmt.Errorf("%s %s is in %s and again in %s: remove one of the two", id.kind.Kind, id.name, first, object.Origin)
		}
		origins[id] = object.Origin
	}
	return nil
}

func (p *plugin) encodeAll(objects []runtime.Object) error {
	if p.format == "json" && len(objects) > 1 {
		list := &metav1.List{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}}
		for _, object := range objects {
			list.Items = append(list.Items, runtime.RawExtension{Object: object})
		}
		return p.encode(list)
	}
	for _, object := range objects {
		if err := p.encode(object); err != nil {
			return err
		}
	}
	return nil
}
