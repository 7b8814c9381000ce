package jasypt

import (
	"encoding/base64"
	"strings"
	"testing"
)

// These were written by Jasypt 1.9.3's own command line, with the password "master".
var encrypted = map[string]string{
	"PBEWithMD5AndDES":            "ENC(jRUleFs/I9wrgKNcgw0wff2cnz+7bZGgRxqD4zKX204DsSlF7kPEBg==)",
	"PBEWITHSHA1ANDDESEDE":        "ENC(cU/cUhwPRX9fTQISSjbMdb7HKJLSRdQzqLXu6MdeMZ+iGAZWXKpngg==)",
	"PBEWithHMACSHA512AndAES_256": "ENC(cAWTsO5ntWXTQDPWixNYH6widkXeNfjfYa/J4w1HNv4jCmeehaZ3ZQFkXmyE7w7pyyNoBzVcSpMDmBLiH/lT+Q==)",
}

func TestDecryptsWhatJasyptWrote(t *testing.T) {
	for algorithm, value := range encrypted {
		text, err := Decryptor{algorithm, "master", DefaultIterations}.Decrypt(value)
		if text != "s3cret, longer than a block" || err != nil {
			t.Errorf("%s: got %q, %v", algorithm, text, err)
		}
		if text, err = (Decryptor{algorithm, "other", DefaultIterations}).Decrypt(value); err == nil {
			t.Errorf("%s: a wrong password gave %q", algorithm, text)
		}
	}
}

func TestSaysWhatIsWrong(t *testing.T) {
	for want, attempt := range map[string]struct {
		Decryptor
		value string
	}{
		"not supported":  {Decryptor{"ROT13", "master", 1}, "ENC()"},
		PasswordVariable: {Decryptor{DefaultAlgorithm, "", 1}, "ENC()"},
		"Iterations":     {Decryptor{DefaultAlgorithm, "master", 0}, "ENC()"},
		"Base64":         {Decryptor{DefaultAlgorithm, "master", 1}, "ENC(?)"},
	} {
		if _, err := attempt.Decrypt(attempt.value); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func FuzzDecrypt(f *testing.F) {
	f.Add(make([]byte, 48))
	f.Add(make([]byte, 17))
	f.Fuzz(func(t *testing.T, data []byte) {
		for algorithm := range algorithms {
			text, err := Decryptor{algorithm, "master", 1}.Decrypt("ENC(" + base64.StdEncoding.EncodeToString(data) + ")")
			if err == nil && len(text) >= len(data) {
				t.Errorf("%s: %d bytes gave %d", algorithm, len(data), len(text))
			}
		}
	})
}
