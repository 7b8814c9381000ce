// Package jasypt decrypts the ENC(...) values that Jasypt and `activemq encrypt` write.
//
// A value is the Base64 of a salt, an initialisation vector if the algorithm is AES, and the text
// encrypted in CBC mode with PKCS #5 padding. The salt and the vector are one block each.
package jasypt

import (
	"bytes"
	"crypto/cipher"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// The defaults of Jasypt and of ActiveMQ.
const (
	DefaultAlgorithm  = "PBEWithMD5AndDES"
	DefaultIterations = 1000
	PasswordVariable  = "ACTIVEMQ_ENCRYPTION_PASSWORD"
)

// maxIterations keeps a mistyped count from holding up the start for minutes.
const maxIterations = 1_000_000

var errWrongPassword = errors.New("cannot decrypt the ENC(...) value: the encryption password or the algorithm is wrong")

// Decryptor holds the settings of Jasypt's StandardPBEStringEncryptor.
type Decryptor struct {
	Algorithm  string
	Password   string
	Iterations int
}

// Encrypted reports whether value has the form ENC(...).
func Encrypted(value string) bool {
	return strings.HasPrefix(value, "ENC(") && strings.HasSuffix(value, ")")
}

// Decrypt returns the text of a value that is Encrypted.
func (d Decryptor) Decrypt(value string) (string, error) {
	algorithm, ok := algorithms[strings.ToUpper(d.Algorithm)]
	switch {
	case !ok:
		return "", fmt.Errorf("the Jasypt algorithm %q is not supported; encrypt the value again with %s or PBEWithHMACSHA512AndAES_256",
			d.Algorithm, DefaultAlgorithm)
	case d.Password == "":
		return "", fmt.Errorf("an ENC(...) value needs the encryption password; set the encryptor's environment variable, usually %s",
			PasswordVariable)
	case d.Iterations < 1 || d.Iterations > maxIterations:
		return "", fmt.Errorf("keyObtentionIterations must be from 1 to %d", maxIterations)
	}
	data, err := base64.StdEncoding.DecodeString(value[len("ENC(") : len(value)-len(")")])
	if err != nil {
		return "", errors.New("the ENC(...) value is not Base64")
	}
	if len(data) <= algorithm.headerSize {
		return "", errWrongPassword
	}
	header, text := data[:algorithm.headerSize], data[algorithm.headerSize:]
	block, vector, err := algorithm.derive(d.Password, header, d.Iterations)
	if err != nil {
		return "", err
	}
	if len(text)%block.BlockSize() != 0 {
		return "", errWrongPassword
	}
	cipher.NewCBCDecrypter(block, vector).CryptBlocks(text, text)
	return unpad(text, block.BlockSize())
}

// unpad is also the only check of the password, as these algorithms carry no other.
func unpad(text []byte, blockSize int) (string, error) {
	padding := int(text[len(text)-1])
	if padding == 0 || padding > blockSize {
		return "", errWrongPassword
	}
	text, padded := bytes.CutSuffix(text, bytes.Repeat([]byte{byte(padding)}, padding))
	if !padded || !utf8.Valid(text) {
		return "", errWrongPassword
	}
	return string(text), nil
}
