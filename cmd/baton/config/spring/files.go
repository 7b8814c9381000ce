package spring

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize is far above any real config, properties file or key store.
const maxFileSize = 16 << 20

// Locate turns the name of a resource into a path. A file: URL is taken as it is. Any other relative
// name is looked for in directory, which stands for Java's class path, and then in the working
// directory. Nothing is ever fetched from the network.
func Locate(resource, directory string) (string, error) {
	scheme, rest, _ := strings.Cut(resource, ":")
	switch strings.ToLower(scheme) {
	case "xbean":
		rest, _, _ = strings.Cut(rest, "?") // Its options, such as validate=false, are for Spring's parser.
		return Locate(rest, directory)
	case "file":
		return Path(resource), nil
	case "classpath", "classpath*":
		return filepath.Join(directory, rest), nil
	}
	if strings.HasPrefix(rest, "//") {
		return "", fmt.Errorf("%s: URLs are never fetched; copy the file to this host and give its path", scheme)
	}
	if filepath.IsAbs(resource) {
		return resource, nil
	}
	if path := filepath.Join(directory, resource); exists(path) || !exists(resource) {
		return path, nil
	}
	return resource, nil
}

// Path returns the path of a file: URL, and any other text as it is.
func Path(text string) string {
	scheme, rest, found := strings.Cut(text, ":")
	if !found || !strings.EqualFold(scheme, "file") {
		return text
	}
	if unescaped, err := url.PathUnescape(rest); err == nil {
		rest = unescaped
	}
	return filepath.Clean(strings.TrimPrefix(rest, "//localhost"))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// ReadFile reads a file that a config names, unless it is too large to be one.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxFileSize>>20)
	}
	return data, err
}

// ReadText reads a text file that does not declare its encoding. Without a byte-order mark it is
// UTF-8 if it can be, and else ISO-8859-1, as Java has it for resource bundles.
func ReadText(path string) (string, error) {
	data, err := ReadFile(path)
	if err != nil {
		return "", err
	}
	if utf8.Valid(data) {
		return decode(data, encoding.Nop)
	}
	return decode(data, charmap.ISO8859_1)
}

// decode lets a byte-order mark overrule the encoding, and turns all line ends into \n.
func decode(data []byte, from encoding.Encoding) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(from.NewDecoder()), data)
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), err
}

// ReadProperties reads a Java properties file, without the spaces around its values.
func ReadProperties(path string) (map[string]string, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	values, ok := parseProperties(text)
	if !ok {
		return nil, errors.New(path + ` is not a properties file; look for a line with no name, or a \ that should be \\`)
	}
	return values, nil
}

// parseProperties drops the library's error, which may quote the text and so a password.
func parseProperties(text string) (values map[string]string, ok bool) {
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	loaded, err := loader.LoadBytes([]byte(text + "\n"))
	if err != nil {
		return nil, false
	}
	values = loaded.Map()
	for name, value := range values {
		values[name] = strings.TrimSpace(value)
	}
	return values, true
}
