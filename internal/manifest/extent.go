package manifest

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

func measure(value any) (size extent) {
	switch value := value.(type) {
	case map[string]any:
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
