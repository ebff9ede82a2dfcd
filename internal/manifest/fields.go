package manifest

import "encoding/json"

// ReadFields returns the one map in YAML or JSON text that is not an object. Its nulls are kept.
func (r *Reader) ReadFields(origin string, text []byte) (map[string]any, error) {
	value, place, err := r.readOne(origin, text)
	if err != nil {
		return nil, err
	}
	fields, isMap := value.(map[string]any)
	if !isMap {
		return nil, invalid(place, "this is not a map of fields. Write each as name: value")
	}
	return fields, nil
}

// ReadJSON returns the one document in YAML or JSON text as JSON. Its nulls are kept.
func (r *Reader) ReadJSON(origin string, text []byte) ([]byte, error) {
	value, _, err := r.readOne(origin, text)
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

func (r *Reader) readOne(origin string, text []byte) (one any, place string, err error) {
	if text, err = r.toUTF8(origin, text); err != nil {
		return nil, "", err
	}
	for d := range documents(text) {
		d.origin = origin
		value, err := r.parse(d)
		switch {
		case err != nil:
			return nil, "", err
		case value == nil:
		case one != nil:
			return nil, "", invalid(d.String(), "a second document starts here. Write all fields in one")
		default:
			one, place = value, d.String()
		}
	}
	if one == nil {
		return nil, "", invalid(origin, "there are no fields. Write {} if that is meant")
	}
	return one, place, nil
}
