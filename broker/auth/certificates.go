package auth

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Certificates knows users by the subject of their TLS certificate. An exact subject wins over a
// pattern, and the first pattern over later ones.
type Certificates []CertificateUser

// CertificateUser is an entry of Certificates. Subjects are written as Java's keytool prints them:
// "CN=app, OU=Sales, O=Example".
type CertificateUser struct {
	Name    string
	Subject string
	// Pattern, if set, takes the place of Subject.
	Pattern *regexp.Regexp
	Groups  []string
}

func (c Certificates) identify(shown *credentials) (string, []string, bool) {
	if len(shown.certificates) == 0 {
		return "", nil, false
	}
	name := subject(shown.certificates[0])
	i := slices.IndexFunc(c, func(u CertificateUser) bool { return u.Pattern == nil && u.Subject == name })
	if i < 0 {
		i = slices.IndexFunc(c, func(u CertificateUser) bool { return u.Pattern != nil && u.Pattern.MatchString(name) })
	}
	if i < 0 || name == "" {
		return "", nil, false
	}
	return c[i].Name, c[i].Groups, true
}

// keywords are Java's names for the attributes of a subject.
var keywords = map[string]string{
	"2.5.4.3": "CN", "2.5.4.4": "SURNAME", "2.5.4.5": "SERIALNUMBER", "2.5.4.6": "C", "2.5.4.7": "L",
	"2.5.4.8": "ST", "2.5.4.9": "STREET", "2.5.4.10": "O", "2.5.4.11": "OU", "2.5.4.12": "T",
	"2.5.4.42": "GIVENNAME", "2.5.4.43": "INITIALS", "2.5.4.44": "GENERATION", "2.5.4.46": "DNQ",
	"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
	"1.2.840.113549.1.9.1": "EMAILADDRESS",
}

// subject writes a certificate's subject as Java does, since that is what users' files hold. Go's
// own form reorders the attributes and escapes them differently.
func subject(certificate *x509.Certificate) string {
	var sequence pkix.RDNSequence
	if _, err := asn1.Unmarshal(certificate.RawSubject, &sequence); err != nil {
		return ""
	}
	var names []string
	for _, set := range slices.Backward(sequence) {
		var attributes []string
		for _, attribute := range set {
			keyword, ok := keywords[attribute.Type.String()]
			if !ok {
				keyword = "OID." + attribute.Type.String()
			}
			attributes = append(attributes, keyword+"="+quoteValue(fmt.Sprint(attribute.Value)))
		}
		names = append(names, strings.Join(attributes, " + "))
	}
	return strings.Join(names, ", ")
}

// quoteValue keeps a value such as "a, OU=admins" from passing for two attributes.
func quoteValue(value string) string {
	if !strings.ContainsAny(value, ",+=\n<>#;\\\"") && !strings.Contains(value, "  ") && strings.Trim(value, " ") == value {
		return value
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`
}
