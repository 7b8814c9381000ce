package jasypt

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/des"
	"crypto/md5"
	"crypto/pbkdf2"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"hash"
	"math/big"
	"slices"
	"unicode/utf16"
)

// algorithm makes a cipher and its initialisation vector from the bytes ahead of the encrypted text.
type algorithm struct {
	headerSize int
	derive     func(password string, header []byte, iterations int) (cipher.Block, []byte, error)
}

var algorithms = map[string]algorithm{
	"PBEWITHMD5ANDDES":            {des.BlockSize, md5AndDES},
	"PBEWITHSHA1ANDDESEDE":        {des.BlockSize, sha1AndTripleDES},
	"PBEWITHHMACSHA1ANDAES_128":   hmacAndAES(sha1.New, 16),
	"PBEWITHHMACSHA1ANDAES_256":   hmacAndAES(sha1.New, 32),
	"PBEWITHHMACSHA256ANDAES_128": hmacAndAES(sha256.New, 16),
	"PBEWITHHMACSHA256ANDAES_256": hmacAndAES(sha256.New, 32),
	"PBEWITHHMACSHA512ANDAES_128": hmacAndAES(sha512.New, 16),
	"PBEWITHHMACSHA512ANDAES_256": hmacAndAES(sha512.New, 32),
}

// md5AndDES is PBES1 of RFC 8018.
func md5AndDES(password string, salt []byte, iterations int) (cipher.Block, []byte, error) {
	digest := rehash(md5.New(), slices.Concat([]byte(password), salt), iterations)
	block, err := des.NewCipher(digest[:8])
	return block, digest[8:], err
}

// hmacAndAES is PBES2 of RFC 8018.
func hmacAndAES(newHash func() hash.Hash, keySize int) algorithm {
	return algorithm{2 * aes.BlockSize, func(password string, header []byte, iterations int) (cipher.Block, []byte, error) {
		key, err := pbkdf2.Key(newHash, password, header[:aes.BlockSize], iterations, keySize)
		if err != nil {
			return nil, nil, err
		}
		block, err := aes.NewCipher(key)
		return block, header[aes.BlockSize:], err
	}}
}

// sha1AndTripleDES is pbeWithSHAAnd3-KeyTripleDES-CBC of RFC 7292.
func sha1AndTripleDES(password string, salt []byte, iterations int) (cipher.Block, []byte, error) {
	const forKey, forVector = 1, 2
	block, err := des.NewTripleDESCipher(pkcs12Derive(forKey, password, salt, iterations, 24))
	return block, pkcs12Derive(forVector, password, salt, iterations, des.BlockSize), err
}

// pkcs12Derive follows appendix B.2 of RFC 7292, with SHA-1.
func pkcs12Derive(purpose byte, password string, salt []byte, iterations, size int) []byte {
	const blockSize = sha1.BlockSize
	fillBlocks := func(pattern []byte) []byte {
		length := (len(pattern) + blockSize - 1) / blockSize * blockSize
		return bytes.Repeat(pattern, length/len(pattern)+1)[:length]
	}
	var wide []byte
	for _, unit := range utf16.Encode([]rune(password + "\x00")) {
		wide = binary.BigEndian.AppendUint16(wide, unit)
	}
	input := slices.Concat(fillBlocks(salt), fillBlocks(wide))
	var derived []byte
	for len(derived) < size {
		digest := rehash(sha1.New(), slices.Concat(fillBlocks([]byte{purpose}), input), iterations)
		derived = append(derived, digest...)
		step := new(big.Int).SetBytes(fillBlocks(digest))
		step.Add(step, big.NewInt(1))
		for block := range slices.Chunk(input, blockSize) {
			sum := new(big.Int).Add(step, new(big.Int).SetBytes(block))
			copy(block, sum.FillBytes(make([]byte, blockSize+1))[1:])
		}
	}
	return derived[:size]
}

func rehash(h hash.Hash, data []byte, iterations int) []byte {
	for range iterations {
		h.Reset()
		h.Write(data)
		data = h.Sum(nil)
	}
	return data
}
