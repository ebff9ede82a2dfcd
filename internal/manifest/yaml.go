package manifest

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	yamltree "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// yamlToJSON converts with kubectl's library, so that yes, 0755 and merge keys mean what they do
// there. That library expands aliases without a bound on bytes, and its strict mode takes an
// overridden merge key for a duplicate, so the syntax tree is checked first.
func (r *Reader) yamlToJSON(d document) ([]byte, error) {
	var root yamltree.Node
	decoder := yamltree.NewDecoder(bytes.NewReader(d.text))
	if err := decoder.Decode(&root); err != nil && !errors.Is(err, io.EOF) {
		return nil, brokenYAML(d, err)
	}
	// The conversion would silently drop whatever follows the first document.
	var extra yamltree.Node
	if err := decoder.Decode(&extra); err == nil {
		return nil, invalid(d.at(extra.Line), "a second document starts here. End lines with LF or CRLF, and put --- on a line of its own")
	} else if !errors.Is(err, io.EOF) {
		return nil, brokenYAML(d, err)
	}
	check := treeCheck{position: d.position, anchors: map[*yamltree.Node]extent{}}
	if _, err := check.visit(&root); err != nil {
		return nil, err
	}
	if err := r.spend(d.String(), check.aliased.bytes, 0); err != nil {
		return nil, err
	}
	if r.Expanding != nil && check.aliased.nodes > 0 {
		// Written out, each value would need brackets or a separator.
		if err := r.Expanding(int64(check.aliased.bytes + 2*check.aliased.nodes)); err != nil {
			return nil, err
		}
	}
	converted, err := yaml.YAMLToJSON(d.text)
	if err != nil {
		// These errors quote values.
		return nil, invalid(d.String(), "this YAML has no JSON form. Check its !!tags, merge keys and aliases, and quote .inf, .nan and null keys")
	}
	return converted, nil
}

var yamlProblem = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)

// brokenYAML passes on the parser's words. They are fixed phrases, except for an unknown anchor,
// which may be an unquoted password.
func brokenYAML(d document, err error) error {
	line, problem := 1, "it cannot be parsed"
	if match := yamlProblem.FindStringSubmatch(err.Error()); match != nil {
		line, _ = strconv.Atoi(match[1])
		problem = match[2]
	}
	if pasted := pasteFault(d); pasted != nil {
		return pasted
	}
	if strings.HasPrefix(problem, "unknown anchor") {
		return invalid(d.String(), "an alias has no anchor in this document. Define the anchor first, or quote the value that starts with *")
	}
	return invalid(d.at(max(line, 1)), "this is not valid YAML (%s). Check the indentation and quotes near this line", problem)
}

// treeCheck finds bad keys and measures aliases without expanding them.
type treeCheck struct {
	position
	anchors map[*yamltree.Node]extent
	aliased extent
}

func (c *treeCheck) visit(node *yamltree.Node) (extent, error) {
	if line := lineWithNoBreakSpace(node); line > 0 {
		return extent{}, invalid(c.at(line), hasNoBreakSpace)
	}
	switch node.Kind {
	case yamltree.AliasNode:
		return c.visitAlias(node)
	case yamltree.MappingNode:
		if err := c.checkKeys(node); err != nil {
			return extent{}, err
		}
	}
	size := extent{nodes: 1, bytes: len(node.Value) + 1}
	if len(node.Value) > maxObjectBytes {
		// JSON's escapes can make it six times as large.
		return extent{}, size.check(c.at(node.Line))
	}
	for _, child := range node.Content {
		childSize, err := c.visit(child)
		if err != nil {
			return extent{}, err
		}
		size.hold(childSize)
	}
	if size.depth > 2*maxDepth {
		// Lists around an object add levels, so the exact limit is checked for each object later.
		return extent{}, size.check(c.at(node.Line))
	}
	if node.Anchor != "" {
		c.anchors[node] = size
	}
	return size, nil
}

func (c *treeCheck) visitAlias(node *yamltree.Node) (extent, error) {
	size, finished := c.anchors[node.Alias]
	if !finished {
		return extent{}, invalid(c.at(node.Line), "an alias is inside its own anchor. Move it out")
	}
	if c.aliased.add(size); c.aliased.nodes > maxMarks || c.aliased.bytes > MaxBytes {
		return extent{}, tooLarge(c.at(node.Line), "the aliases expand to too much text. Use fewer aliases")
	}
	return size, nil
}

func (c *treeCheck) checkKeys(mapping *yamltree.Node) error {
	seen := make(map[string]bool, len(mapping.Content)/2)
	for i := 0; i < len(mapping.Content); i += 2 {
		key, line := mapping.Content[i], mapping.Content[i].Line
		if key.Kind == yamltree.AliasNode {
			key = key.Alias
		}
		switch {
		case key.Kind != yamltree.ScalarNode:
			return invalid(c.at(line), "a key is a map or a list. Render any {{ template }} first, or quote the value")
		case seen[key.Value] && key.Tag != "!!merge":
			return invalid(c.at(line), "duplicate key %.64q. Remove one of the two, or put --- between two objects", key.Value)
		}
		seen[key.Value] = true
	}
	return nil
}
