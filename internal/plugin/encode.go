package plugin

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

var formats = []string{"json", "yaml"}

// encode prints a value as one JSON or YAML document.
func (p *plugin) encode(value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	if p.format == "json" {
		p.out.write(string(text) + "\n")
		return nil
	}
	if text, err = yaml.Marshal(value); err != nil {
		return err
	}
	p.out.write("---\n" + string(text))
	return nil
}

// encodeLine is encode for one of a stream of values, each on a line of its own in JSON.
func (p *plugin) encodeLine(value any) error {
	if p.format != "json" {
		return p.encode(value)
	}
	text, err := json.Marshal(value)
	p.out.write(string(text) + "\n")
	return err
}

// encodeForceSync prints a ForceSync without its spec and annotations, which may hold Secrets.
func (p *plugin) encodeForceSync(sync *v1alpha1.ForceSync) error {
	shown := &v1alpha1.ForceSync{
		ObjectMeta: metav1.ObjectMeta{Namespace: sync.Namespace, Name: sync.Name, UID: sync.UID, Generation: sync.Generation},
		Status:     sync.Status,
	}
	shown.SetGroupVersionKind(forceSyncKind)
	return p.encode(shown)
}
