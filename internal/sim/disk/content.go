package disk

import "maps"

const (
	sectorSize = 512
	blockSize  = 8 * sectorSize
)

// A block never changes once it is in a content, so copies of a disk share it.
type block [blockSize]byte

var zeroBlock block

// content is a sparse run of bytes. Missing blocks and all bytes from size on are zero.
type content struct {
	size   int64
	blocks map[int64]*block
}

func (c *content) clone() content { return content{c.size, maps.Clone(c.blocks)} }

func (c *content) block(index int64) *block {
	if b := c.blocks[index]; b != nil {
		return b
	}
	return &zeroBlock
}

func (c *content) setBlock(index int64, b *block) {
	if *b == zeroBlock {
		delete(c.blocks, index)
		return
	}
	if c.blocks == nil {
		c.blocks = map[int64]*block{}
	}
	c.blocks[index] = b
}

func (c *content) read(p []byte, offset int64) {
	for len(p) > 0 {
		n := copy(p, c.block(offset / blockSize)[offset%blockSize:])
		p, offset = p[n:], offset+int64(n)
	}
}

// write leaves the size to the caller.
func (c *content) write(p []byte, offset int64) {
	for len(p) > 0 {
		b := *c.block(offset / blockSize)
		n := copy(b[offset%blockSize:], p)
		c.setBlock(offset/blockSize, &b)
		p, offset = p[n:], offset+int64(n)
	}
}

func (c *content) resize(size int64) {
	if size < c.size {
		maps.DeleteFunc(c.blocks, func(index int64, _ *block) bool { return index*blockSize >= size })
		if kept := size % blockSize; kept > 0 {
			c.write(zeroBlock[kept:], size)
		}
	}
	c.size = size
}
