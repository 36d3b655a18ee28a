package floors

import (
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func isInternal(pkg *types.Package) bool { return strings.Contains(pkg.Path(), "/internal/") }

// publicPackages returns the packages that another module can import.
func publicPackages(t *testing.T) (public []*types.Package) {
	out, err := exec.Command("go", "list", "-export", "-f", "{{.ImportPath}} {{.Export}}", "agentrun/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		if !strings.Contains(path, "/internal/") && file != "" {
			files[path] = file
		}
	}
	loader := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(files[path])
	})
	for _, path := range slices.Sorted(maps.Keys(files)) {
		pkg, err := loader.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		public = append(public, pkg)
	}
	return public
}

// exposure notes each type of this module that a caller can come across, and the first name that leads to it.
type exposure map[*types.TypeName]string

func (x exposure) follow(typ types.Type, from string) {
	switch typ := types.Unalias(typ).(type) {
	case *types.Named:
		name := typ.Obj()
		if x[name] != "" || name.Pkg() == nil || !strings.HasPrefix(name.Pkg().Path(), "agentrun/") {
			return
		}
		x[name] = from
		x.follow(typ.Underlying(), from)
		for method := range typ.Methods() {
			x.followMember(method, from)
		}
	case *types.Struct:
		for field := range typ.Fields() {
			x.followMember(field, from)
		}
	case *types.Interface:
		for method := range typ.Methods() {
			x.followMember(method, from)
		}
	case *types.Signature:
		for _, v := range slices.AppendSeq(slices.Collect(typ.Params().Variables()), typ.Results().Variables()) {
			x.follow(v.Type(), from)
		}
	case *types.Map:
		x.follow(typ.Key(), from)
		x.follow(typ.Elem(), from)
	case interface{ Elem() types.Type }: // a pointer, slice, array or channel
		x.follow(typ.Elem(), from)
	}
}

func (x exposure) followMember(member types.Object, from string) {
	if member.Exported() {
		x.follow(member.Type(), from+"."+member.Name())
	}
}

func TestEveryExposedTypeHasAPublicName(t *testing.T) {
	exposed, aliased := exposure{}, map[*types.TypeName]bool{}
	for _, pkg := range publicPackages(t) {
		for _, name := range pkg.Scope().Names() {
			object := pkg.Scope().Lookup(name)
			exposed.followMember(object, pkg.Name())
			named, isNamed := types.Unalias(object.Type()).(*types.Named)
			if _, isType := object.(*types.TypeName); isType && isNamed && object.Exported() {
				aliased[named.Obj()] = true
			}
		}
	}
	internal := 0
	for name, from := range exposed {
		if !isInternal(name.Pkg()) {
			continue
		}
		internal++
		if !aliased[name] {
			t.Errorf("%s exposes %s.%s, which has no public alias", from, name.Pkg().Path(), name.Name())
		}
	}
	if internal == 0 {
		t.Error("no internal type was reached, though runner.Outcome holds one")
	}
}
