package manifest

// ReadFields returns the one map in YAML or JSON text that is not an object. Its nulls are kept.
func (r *Reader) ReadFields(origin string, text []byte) (fields map[string]any, err error) {
	if text, err = r.toUTF8(origin, text); err != nil {
		return nil, err
	}
	for d := range documents(text) {
		d.origin = origin
		value, err := r.parse(d)
		if err != nil {
			return nil, err
		}
		found, isMap := value.(map[string]any)
		switch {
		case value == nil:
		case fields != nil:
			return nil, invalid(d.String(), "a second document starts here. Write all fields in one")
		case !isMap:
			return nil, invalid(d.String(), "this is not a map of fields. Write each as name: value")
		default:
			fields = found
		}
	}
	if fields == nil {
		return nil, invalid(origin, "there are no fields. Write {} if that is meant")
	}
	return fields, nil
}
