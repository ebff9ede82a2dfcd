package plugin

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/forcesync/forcesync/internal/manifest"
)

var manifestExtensions = []string{".yaml", ".yml", ".json"}

// files are the flags that name manifests.
type files struct {
	paths     []string
	recursive bool
}

func (f *files) addFlags(command *cobra.Command) {
	command.Flags().StringArrayVarP(&f.paths, "filename", "f", nil, "A file or directory of manifests, or - for standard input; may be repeated")
	command.Flags().BoolVarP(&f.recursive, "recursive", "R", false, "Read subdirectories too")
}

// readFiles returns the objects as they would be synced, which is never none: an empty pipe means that
// the program before it failed.
func (p *plugin) readFiles(f files, hooks hookMode) ([]manifest.Object, error) {
	if len(f.paths) == 0 {
		return nil, errors.New("name the manifests with -f FILE, -f DIRECTORY or -f -")
	}
	var reader manifest.Reader
	var objects []manifest.Object
	for _, path := range f.paths {
		names, err := f.expand(path)
		if err != nil {
			return nil, err
		}
		before := len(objects)
		for _, name := range names {
			read, err := p.readFile(&reader, name)
			if err != nil {
				return nil, err
			}
			objects = append(objects, read...)
		}
		if len(objects) == before {
			return nil, fmt.Errorf("%s holds no objects", originOf(path))
		}
	}
	objects, err := p.translateHooks(objects, hooks)
	if err == nil && len(objects) == 0 {
		err = errors.New("the input holds only Helm hooks that are left out")
	}
	return objects, err
}

func (f files) expand(path string) ([]string, error) {
	// Opening what is not a directory reports whatever is wrong with it.
	if info, err := os.Stat(path); path == "-" || err != nil || !info.IsDir() {
		return []string{path}, nil
	}
	var names []string
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case entry.IsDir() && name != "." && !f.recursive:
			return fs.SkipDir
		case strings.TrimSuffix(strings.TrimSuffix(entry.Name(), ".yaml"), ".yml") == "kustomization":
			return fmt.Errorf("%s is a kustomization. Pass its directory with -k, or pipe in the output of kubectl kustomize", filepath.Join(path, name))
		case !entry.IsDir() && slices.Contains(manifestExtensions, filepath.Ext(strings.TrimSuffix(name, ".gz"))):
			names = append(names, filepath.Join(path, name))
		}
		return nil
	})
	return names, err
}

func (p *plugin) readText(name string) ([]byte, error) {
	input := p.streams.In
	if p.readsStdin = p.readsStdin || name == "-"; name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		input = file
	}
	return io.ReadAll(io.LimitReader(input, manifest.MaxBytes+1))
}

func (p *plugin) readFile(reader *manifest.Reader, name string) ([]manifest.Object, error) {
	text, err := p.readText(name)
	if err != nil {
		return nil, err
	}
	if strings.HasSuffix(name, ".gz") {
		return reader.ReadGzip(name, text)
	}
	return reader.Read(originOf(name), text)
}

func originOf(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}
