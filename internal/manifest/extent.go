package manifest

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// extent is the size of a value, with a YAML alias counted as what it stands for.
type extent struct{ nodes, bytes, depth int }

func (e *extent) add(other extent) {
	e.nodes += other.nodes
	e.bytes += other.bytes
}

// hold adds a value that lies one level below.
func (e *extent) hold(child extent) {
	e.add(child)
	e.depth = max(e.depth, child.depth+1)
}

// Cost estimates the bytes of memory that an object takes.
func Cost(object *unstructured.Unstructured) int64 {
	size := measure(object.Object)
	return int64(size.bytes) + valueBytes*int64(size.nodes)
}

func measure(value any) extent {
	size := extent{nodes: 1}
	switch value := value.(type) {
	case map[string]any:
		size.nodes += mapCost
		for key, child := range value {
			size.bytes += len(key)
			size.hold(measure(child))
		}
	case []any:
		for _, item := range value {
			size.hold(measure(item))
		}
	case string:
		size.bytes = len(value)
	}
	return size
}

// check refuses an object that no API server would take, before that costs memory.
func (e extent) check(place string) error {
	switch {
	case e.depth > maxDepth:
		return tooLarge(place, "its fields are nested more than %d levels deep. Flatten them", maxDepth)
	case e.bytes > maxObjectBytes:
		return tooLarge(place, "it is larger than the %d MiB that the API server takes. Split it into several objects", maxObjectBytes>>20)
	}
	return nil
}
