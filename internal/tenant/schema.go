package tenant

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/openapi"
	"k8s.io/kube-openapi/pkg/spec3"
)

const schemaIndexLifetime = 10 * time.Second

// ErrNoSchema means that the server does not publish a kind's schema, or not yet.
var ErrNoSchema = errors.New("the API server has not published the kind's OpenAPI schema")

// schemas caches the server's OpenAPI schemas, which say how lists and maps merge.
type schemas struct {
	discovery *discovery.DiscoveryClient

	// fetching has no request wait for one about another version.
	fetching singleflight.Group
	index    atomic.Pointer[schemaIndex]
	parsed   sync.Map // path → parsedSchema
}

type schemaIndex struct {
	paths     map[string]openapi.GroupVersion
	fetchedAt time.Time
}

type parsedSchema struct {
	// url holds a hash of the content.
	url       string
	converter managedfields.TypeConverter
}

// Schema returns the merge rules for the kinds of an API version.
func (c *Client) Schema(version schema.GroupVersion) (managedfields.TypeConverter, error) {
	converter, err, _ := c.cluster.schemas.fetching.Do(version.String(), func() (any, error) { return c.cluster.schemas.fetch(version) })
	if err != nil {
		return nil, err
	}
	return converter.(managedfields.TypeConverter), nil
}

func (s *schemas) fetch(version schema.GroupVersion) (managedfields.TypeConverter, error) {
	location, index := apiPath(version), s.index.Load()
	if index == nil || index.paths[location] == nil || time.Since(index.fetchedAt) > schemaIndexLifetime {
		paths, err := s.discovery.OpenAPIV3().Paths()
		if err != nil {
			return nil, fmt.Errorf("list OpenAPI schemas: %w", err)
		}
		index = &schemaIndex{paths, time.Now()}
		s.index.Store(index)
	}
	published := index.paths[location]
	if published == nil {
		return nil, ErrNoSchema
	}
	if known, ok := s.parsed.Load(location); ok && known.(parsedSchema).url == published.ServerRelativeURL() {
		return known.(parsedSchema).converter, nil
	}
	converter, err := parseSchema(published)
	if err != nil {
		return nil, fmt.Errorf("read the OpenAPI schema of %s: %w", version, err)
	}
	s.parsed.Store(location, parsedSchema{published.ServerRelativeURL(), converter})
	return converter, nil
}

func parseSchema(published openapi.GroupVersion) (managedfields.TypeConverter, error) {
	text, err := published.Schema("application/json")
	if err != nil {
		return nil, err
	}
	var document struct {
		Components spec3.Components `json:"components"`
	}
	if err := json.Unmarshal(text, &document); err != nil {
		return nil, err
	}
	// Unknown fields are tolerated because a CRD's published schema lags behind the enforced one.
	return managedfields.NewTypeConverter(document.Components.Schemas, true)
}

func (s *schemas) expire() { s.index.Store(nil) }

func apiPath(version schema.GroupVersion) string {
	if version.Group == "" {
		return path.Join("api", version.Version)
	}
	return path.Join("apis", version.Group, version.Version)
}
